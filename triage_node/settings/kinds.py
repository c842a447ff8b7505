"""The kinds of value that settings have, as the TOML file or the environment gives them."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from triage_node.peers import check_ae_title

Port = Annotated[int, Field(gt=0, lt=2**16)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]
Location = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
AeTitle = Annotated[str, AfterValidator(check_ae_title)]


class Group(BaseModel):
    """Settings on one topic. The text under each field is its entry in the manual."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", validate_default=True, use_attribute_docstrings=True
    )


def each(parse: Callable[[str], object]) -> BeforeValidator:
    """A list of texts or, as the environment gives it, one text with commas."""

    def parse_all(value: object) -> list[object]:
        items = value.split(",") if isinstance(value, str) else value
        if not isinstance(items, list | tuple):
            raise ValueError("must be a list of texts")
        texts = dict.fromkeys(str(item).strip() for item in items)
        return [parse(text) for text in texts if text]

    return BeforeValidator(parse_all)


def table(value: object) -> object:
    """The environment gives a table as KEY=VALUE,KEY=VALUE."""
    if not isinstance(value, str):
        return value
    pairs = (item.rpartition("=") for item in value.split(","))
    return {key.strip(): entry.strip() for key, _, entry in pairs}
