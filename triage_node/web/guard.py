"""Who may ask, and from which pages."""

from fastapi import FastAPI, Request

from triage_node.settings import Settings
from triage_node.store import Store


def guard(app: FastAPI, store: Store, settings: Settings) -> None:
    pass


def user_of(request: Request) -> str:
    """The name under which a request is audited."""
    return "local"
