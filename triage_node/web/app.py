"""The routes."""

from collections.abc import Callable

from fastapi import FastAPI
from fastapi.responses import JSONResponse


def create_app(can_assess: Callable[[], bool]) -> FastAPI:
    app = FastAPI(title="triage-node", openapi_url=None)

    @app.get("/healthz")
    async def health() -> JSONResponse:
        if can_assess():
            return JSONResponse({"status": "ok"})
        return JSONResponse({"status": "no worker is ready"}, status_code=503)

    return app
