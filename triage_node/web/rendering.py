"""The pages' templates, which escape every value."""

from pathlib import Path

from fastapi.templating import Jinja2Templates

templates = Jinja2Templates(Path(__file__).with_name("templates"))
