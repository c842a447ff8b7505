"""Why a request is not met: as JSON for the API, and as a page for a reader."""

from collections.abc import Mapping

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from starlette.exceptions import HTTPException

from triage_node.errors import TriageError
from triage_node.logs import cause
from triage_node.store import STORAGE_ERRORS
from triage_node.web.rendering import templates

log = structlog.get_logger()


class NotFoundError(TriageError):
    pass


class ConflictError(TriageError):
    pass


def explain_refusals(app: FastAPI) -> None:
    for kind in (TriageError, RequestValidationError, HTTPException, *STORAGE_ERRORS):
        app.add_exception_handler(kind, _refuse)


def _refuse(request: Request, error: Exception) -> Response:
    headers: Mapping[str, str] | None = None
    match error:
        case HTTPException():
            status, detail, headers = error.status_code, error.detail, error.headers
        case RequestValidationError():
            faults = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
            status, detail = 422, "; ".join(faults)
        case NotFoundError():
            status, detail = 404, str(error)
        case ConflictError():
            status, detail = 409, str(error)
        case TriageError():
            status, detail = 422, str(error)
        case _:
            log.error("request failed", cause=cause(error))
            status, detail = 503, f"The node cannot read or audit this: {cause(error)}"
    if "text/html" in request.headers.get("accept", "") and not request.url.path.startswith(
        "/api/"
    ):
        context = {"detail": detail}
        return templates.TemplateResponse(request, "refusal.html", context, status, headers)
    return JSONResponse({"detail": detail}, status, headers)
