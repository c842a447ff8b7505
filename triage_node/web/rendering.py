"""The pages' templates, which escape every value, and how they write names and times."""

import re
import time
from datetime import date, datetime
from pathlib import Path

from fastapi.templating import Jinja2Templates


def person(name: str) -> str:
    """Family name first, in each of the name's scripts (PS3.5 6.2.1)."""
    groups = (group.partition("^") for group in name.split("="))
    parts = ([family.strip(), rest.replace("^", " ").strip()] for family, _, rest in groups)
    return " · ".join(filter(None, (", ".join(filter(None, each)) for each in parts))) or "No name"


def day(value: str) -> str:
    return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", value)


def clock(moment: datetime) -> str:
    return f"{moment:%H:%M}" if moment.date() == date.today() else f"{moment:%Y-%m-%d %H:%M}"


def waited(since: datetime) -> str:
    hours, minutes = divmod(max(0, int(time.time() - since.timestamp()) // 60), 60)
    if hours >= 48:
        return f"{hours // 24} days"
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min"


def words(name: str) -> str:
    return name.replace("_", " ")


templates = Jinja2Templates(Path(__file__).with_name("templates"))
templates.env.trim_blocks = templates.env.lstrip_blocks = True
templates.env.filters.update(person=person, day=day, clock=clock, waited=waited, words=words)
