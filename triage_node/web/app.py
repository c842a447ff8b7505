"""The routes."""

from collections.abc import Callable

from fastapi import FastAPI
from fastapi.responses import JSONResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, generate_latest

from triage_node.archive.search import Archive
from triage_node.settings import Settings
from triage_node.web.gauges import Gauges
from triage_node.web.guard import guard


def create_app(
    archive: Archive, settings: Settings, trouble: Callable[[], str | None], gauges: Gauges
) -> FastAPI:
    """`trouble` says why the node cannot assess films, if it cannot."""
    app = FastAPI(title="triage-node", openapi_url=None)
    present = CollectorRegistry()
    present.register(gauges)

    @app.get("/healthz")
    def health() -> JSONResponse:
        cause = trouble()
        return JSONResponse({"status": cause or "ok"}, status_code=503 if cause else 200)

    @app.get("/metrics")
    def metrics() -> Response:
        page = generate_latest(REGISTRY) + generate_latest(present)
        return Response(page, media_type=CONTENT_TYPE_LATEST)

    guard(app, archive.store, settings)
    return app
