"""Gathering the settings. An option beats the environment, which beats the TOML file."""

import os
import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource

from triage_node.errors import TriageError
from triage_node.settings import Settings

_PREFIX = "TRIAGE_"
# Kubernetes sets such variables for a service whose name begins with "triage".
_SERVICE_LINK = re.compile(r".*(_SERVICE_(HOST|PORT)|_PORT_\d+_TCP|_PORT=tcp://)")


class _Environment(Settings, BaseSettings):
    """The same fields, as pydantic-settings finds them among the environment's variables."""

    model_config = {"env_prefix": _PREFIX, "env_ignore_empty": True, "enable_decoding": False}


def load_settings(config: Path | None = None, **options: object) -> Settings:
    """Gather the settings. An option that is None was not given."""
    _check_variable_names()
    values = _read_toml(config) if config else {}
    values |= EnvSettingsSource(_Environment)()
    values |= {name: value for name, value in options.items() if value is not None}
    return check_settings(values)


def check_settings(values: dict[str, Any]) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        subject = f"setting {fault['loc'][0]}" if fault["loc"] else "settings"
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            cause = _no_such_setting(str(fault["loc"][0]))
        raise TriageError(f"{subject}: {cause}") from None


def _check_variable_names() -> None:
    for variable, value in os.environ.items():
        name = variable.removeprefix(_PREFIX).lower()
        is_ours = variable.startswith(_PREFIX) and not _SERVICE_LINK.match(f"{variable}={value}")
        if is_ours and name != "config" and name not in Settings.model_fields:
            raise TriageError(f"environment variable {variable}: {_no_such_setting(name)}")


def _no_such_setting(name: str) -> str:
    if close := get_close_matches(name.lower(), Settings.model_fields, n=1):
        return f"there is no such setting; did you mean {close[0]}?"
    return f"there is no such setting; there are {', '.join(Settings.model_fields)}"


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8"))
    except OSError as error:
        raise TriageError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise TriageError(f"{path} is not valid TOML: {error}") from None
