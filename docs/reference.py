"""Writes the tables of settings.md from the code. `make docs` runs it."""

from collections.abc import Iterator
from pathlib import Path

from pydantic.fields import FieldInfo

from triage_node.settings import Settings

PAGE = Path(__file__).with_name("settings.md")
MARK = "<!-- `make docs` writes the rest from triage_node/settings/. -->\n"


def page() -> str:
    introduction, _, _ = PAGE.read_text().partition(MARK)
    return introduction + MARK + "".join(f"{line}\n" for line in _tables())


def _tables() -> Iterator[str]:
    for group in Settings.__bases__:
        yield from ("", f"## {(group.__doc__ or '').rstrip('.')}", "")
        yield from ("| Setting | Default | Meaning |", "|---|---|---|")
        for name, field in group.model_fields.items():
            meaning = " ".join((field.description or "").split())
            yield f"| `{name}` | {_default(field)} | {meaning} |"


def _default(field: FieldInfo) -> str:
    """A default that depends on the machine is described by the field's title."""
    if field.title:
        return field.title
    value = field.get_default(call_default_factory=True)
    if value in (None, (), {}, ""):
        return "none"
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"


if __name__ == "__main__":
    PAGE.write_text(page())
