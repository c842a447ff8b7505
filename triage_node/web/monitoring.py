"""/healthz and /metrics, which are all that a machine with only workers serves."""

from collections.abc import Callable

from fastapi import APIRouter, FastAPI
from fastapi.responses import JSONResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, generate_latest

from triage_node.web.gauges import Gauges


def monitoring_routes(trouble: Callable[[], str | None], gauges: Gauges) -> APIRouter:
    router, present = APIRouter(), CollectorRegistry()
    present.register(gauges)

    @router.get("/healthz")
    def health() -> JSONResponse:
        cause = trouble()
        return JSONResponse({"status": cause or "ok"}, status_code=503 if cause else 200)

    @router.get("/metrics", include_in_schema=False)
    def metrics() -> Response:
        page = generate_latest(REGISTRY) + generate_latest(present)
        return Response(page, media_type=CONTENT_TYPE_LATEST)

    return router


def monitoring_app(trouble: Callable[[], str | None], gauges: Gauges) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.include_router(monitoring_routes(trouble, gauges))
    return app
