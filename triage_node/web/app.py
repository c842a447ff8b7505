"""The routes."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from triage_node.archive.search import Archive
from triage_node.settings import Settings
from triage_node.web import api, pages
from triage_node.web.desk import Desk
from triage_node.web.gauges import Gauges
from triage_node.web.guard import guard
from triage_node.web.monitoring import monitoring_routes
from triage_node.web.pictures import Pictures
from triage_node.web.record import Views
from triage_node.web.refusals import explain_refusals


def create_app(
    archive: Archive, settings: Settings, trouble: Callable[[], str | None], gauges: Gauges
) -> FastAPI:
    """`trouble` says why the node cannot assess films, if it cannot."""
    app = FastAPI(
        title="triage-node",
        version=version("triage-node"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # these pages load their scripts from the internet
        redoc_url=None,
    )
    pictures = Pictures(archive.store.folder, archive.model)
    app.state.desk_for = partial(Desk, archive, settings, pictures, Views(archive.store))
    app.state.trouble = trouble
    app.include_router(api.router)
    app.include_router(pages.router)
    app.include_router(monitoring_routes(trouble, gauges))
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    explain_refusals(app)
    guard(app, archive.store, settings)
    return app
