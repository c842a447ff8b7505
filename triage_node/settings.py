"""A site's settings. An option beats the environment, which beats the TOML file."""

import os
import tomllib
from collections.abc import Callable
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyAddress,
    PositiveInt,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource

from triage_node.errors import TriageError
from triage_node.peers import Destination, Peer


def _each(parse: Callable[[str], object]) -> BeforeValidator:
    """A list of texts or, as the environment gives it, one text with commas."""

    def parse_all(value: object) -> list[object]:
        items = value.split(",") if isinstance(value, str) else value
        if not isinstance(items, list | tuple):
            raise ValueError("must be a list of texts")
        texts = dict.fromkeys(str(item).strip() for item in items)
        return [parse(text) for text in texts if text]

    return BeforeValidator(parse_all)


Port = Annotated[int, Field(gt=0, lt=2**16)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]
Location = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True)

    data_dir: Location = Path("~/.local/share/triage-node")
    host: IPvAnyAddress = IPv4Address("127.0.0.1")
    port: Port = 11112
    http_port: Port = 8080
    peers: Annotated[tuple[Peer, ...], _each(Peer.parse)] = ()
    pacs: Annotated[tuple[Destination, ...], _each(Destination.parse)] = ()

    model: Location | None = None
    urgent: Annotated[tuple[str, ...], _each(str), Field(min_length=1)] | None = None

    workers: PositiveInt = min(4, os.cpu_count() or 1)
    attempts: PositiveInt = 3
    film_seconds: Seconds = 60
    lease_seconds: Seconds = 15
    quiet_seconds: Seconds = 30
    retry_seconds: Seconds = 30

    log_level: Literal["info", "warning", "error"] = "info"

    @model_validator(mode="after")
    def _strangers_stay_out(self) -> Self:
        if not self.host.is_loopback and not self.peers:
            raise ValueError(
                f"to listen on {self.host}, list who may call, as in peers = ['ORTHANC@10.0.0.5']"
            )
        return self


class _Environment(Settings, BaseSettings):
    """The same fields, as pydantic-settings finds them among the environment's variables."""

    model_config = {"env_prefix": "TRIAGE_", "env_ignore_empty": True, "enable_decoding": False}


def load_settings(config: Path | None = None, **options: object) -> Settings:
    """Gather the settings. An option that is None was not given."""
    values = _read_toml(config) if config else {}
    values |= EnvSettingsSource(_Environment)()
    values |= {name: value for name, value in options.items() if value is not None}
    return check_settings(values)


def check_settings(values: dict[str, Any]) -> Settings:
    try:
        return Settings(**values)
    except ValidationError as error:
        fault = error.errors()[0]
        subject = f"setting {fault['loc'][0]}" if fault["loc"] else "settings"
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            cause = f"there is no such setting; there are {', '.join(Settings.model_fields)}"
        raise TriageError(f"{subject}: {cause}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8"))
    except OSError as error:
        raise TriageError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise TriageError(f"{path} is not valid TOML: {error}") from None
