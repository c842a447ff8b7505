"""The page for signing in, and the cookie that holds a session."""

import re
from typing import Annotated
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Form, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse, Response

from triage_node.web import throttle
from triage_node.web.accounts import Accounts, ThrottledError
from triage_node.web.origins import is_https
from triage_node.web.rendering import templates

# Browsers read //host and /\host as another site, and drop tabs and line breaks before they do.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")

Field = Annotated[str, Form()]
Next = Annotated[str, Query(alias="next")]


def login_routes(accounts: Accounts) -> APIRouter:

    router = APIRouter(include_in_schema=False)

    def page(request: Request, status: int = 200, fault: str = "", name: str = "") -> Response:
        context = {"fault": fault, "name": name, "has_users": accounts.exist()}
        return templates.TemplateResponse(request, "login.html", context, status)

    @router.get("/login")
    def form(request: Request, target: Next = "/") -> Response:
        return _go_to(target) if request.state.user else page(request)

    @router.post("/login")
    async def sign_in(
        request: Request, name: Field = "", password: Field = "", target: Next = "/"
    ) -> Response:
        try:
            token = await accounts.sign_in(name, password, request.state.address)
        except ThrottledError:
            fault = f"Too many attempts. Try again in {throttle.SECONDS // 60} minutes."
            return await run_in_threadpool(page, request, 429, fault, name)
        if not token:
            return await run_in_threadpool(page, request, 403, "Wrong name or password.", name)
        response = _go_to(target)
        # Lax and not Strict, so that a link from the RIS finds the reader signed in.
        response.set_cookie(
            _cookie(request), token, secure=is_https(request), httponly=True, samesite="lax"
        )
        return response

    @router.post("/logout")
    def sign_out(request: Request) -> Response:
        accounts.sign_out(session_of(request), request.state.address)
        response = _go_to("/login")
        response.delete_cookie(_cookie(request), secure=is_https(request), httponly=True)
        return response

    return router


def session_of(request: Request) -> str:
    return request.cookies.get(_cookie(request), "")


def to_login(request: Request) -> Response:
    """And afterwards back to the page that was asked for."""
    target = quote(request.scope["path"])
    if query := request.scope["query_string"].decode("latin-1"):
        target += f"?{query}"
    if request.method != "GET" or target == "/":
        return _go_to("/login")
    return _go_to(f"/login?{urlencode({'next': target})}")


def _go_to(target: str) -> Response:
    return RedirectResponse(target if _OWN_PATH.fullmatch(target) else "/", 303)


def _cookie(request: Request) -> str:
    """With the prefix, no other host of the hospital's domain can set it."""
    return "__Host-triage-session" if is_https(request) else "triage-session"
