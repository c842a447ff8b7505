"""A site's settings. An option beats the environment, which beats the TOML file."""

import os
import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, ValidationError, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource

from triage_node.access import Access, AeTitle, Location, Port, each
from triage_node.errors import TriageError
from triage_node.peers import Destination

_PREFIX = "TRIAGE_"
# Kubernetes sets such variables for a service whose name begins with "triage".
_SERVICE_LINK = re.compile(r".*(_SERVICE_(HOST|PORT)|_PORT_\d+_TCP|_PORT=tcp://)")


def _table(value: object) -> object:
    """The environment gives a table as KEY=VALUE,KEY=VALUE."""
    if not isinstance(value, str):
        return value
    pairs = (item.rpartition("=") for item in value.split(","))
    return {key.strip(): entry.strip() for key, _, entry in pairs}


Seconds = Annotated[float, Field(gt=0, le=86_400)]
Floors = Annotated[dict[str, Literal["stat", "high", "routine"]], BeforeValidator(_table)]


class Settings(Access):
    data_dir: Location = Path("~/.local/share/triage-node")
    http_port: Port = 8080

    pacs: Annotated[tuple[Destination, ...], each(Destination.parse)] = ()
    lowest_priority: Floors = Field(default_factory=dict)
    silent: bool = False
    catch_up_hours: Annotated[float, Field(ge=0, le=168)] = 12
    keep_days: Annotated[float, Field(ge=0)] = 14
    delete_by_age: bool = False

    index_ae_title: AeTitle = "TRIAGE_INDEX"
    index_port: Port = 11113

    model: Location | None = None
    urgent: Annotated[tuple[str, ...], each(str), Field(min_length=1)] | None = None

    workers: PositiveInt = min(4, os.cpu_count() or 1)
    worker_megabytes: PositiveInt = 2048
    attempts: PositiveInt = 3
    film_seconds: Seconds = 60
    lease_seconds: Seconds = 15
    quiet_seconds: Seconds = 30
    retry_seconds: Seconds = 30

    log_level: Literal["info", "warning", "error"] = "info"

    @property
    def archive(self) -> Destination | None:
        """The PACS that is asked what it holds."""
        return self.pacs[0] if self.pacs else None

    @model_validator(mode="after")
    def _named_pacs_exist(self) -> Self:
        if strays := self.lowest_priority.keys() - {pacs.ae_title for pacs in self.pacs}:
            raise ValueError(f"lowest_priority names {min(strays)!r}, which is no AE title in pacs")
        return self

    @model_validator(mode="after")
    def _pulled_films_stay_apart(self) -> Self:
        if self.index_ae_title == self.ae_title:
            raise ValueError("index_ae_title and ae_title must differ, or old films are reported")
        return self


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
