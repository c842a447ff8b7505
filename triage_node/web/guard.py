"""Who may ask, and from which pages. Every path needs a login unless it is named here."""

from dataclasses import dataclass
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, Response
from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from triage_node.settings.web import Web
from triage_node.store import Store
from triage_node.store.users import LOCAL
from triage_node.web import origins, proxy
from triage_node.web.accounts import Accounts
from triage_node.web.login import login_routes, session_of, to_login

BODY_BYTES = 64 << 10

_MONITORING = ("/healthz", "/metrics")
_ENTRANCE = ("/login", "/logout")
_BEARER = {
    "type": "http",
    "scheme": "bearer",
    "description": "From `triage-node user add NAME --token`.",
}


def guard(app: FastAPI, store: Store, settings: Web) -> None:
    accounts = Accounts(store)
    if not settings.proxies:
        app.include_router(login_routes(accounts))
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=BODY_BYTES)
    app.add_middleware(_Guard, accounts=accounts, settings=settings)
    _describe_tokens(app)


def user_of(request: Request) -> str:
    """The name under which a request is audited."""
    return str(request.state.user)


@dataclass(frozen=True)
class _Guard:
    app: ASGIApp
    accounts: Accounts
    settings: Web

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request = Request(scope)

        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in origins.protective_headers(request).items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            answer = await self._turn_away(request) or self.app
        except HTTPException as refusal:
            answer = JSONResponse({"detail": refusal.detail}, refusal.status_code)
        return await answer(scope, receive, send_protected)

    async def _turn_away(self, request: Request) -> Response | None:
        """A request that may pass is marked with its user and its real client."""
        request.state.user, request.state.can_sign_out = None, False
        origins.refuse_other_sites(request)
        path = request.scope["path"]
        if path in _MONITORING:
            return None

        peer, port = request.client or ("", 0)
        proxy.refuse_other_ways(request, peer, self.settings)
        if path.startswith("/static/"):
            return None

        request.state.address = proxy.client_behind(request, peer, self.settings)
        request.scope["client"] = (request.state.address, port)
        request.state.user = await run_in_threadpool(self._identify, request)
        if request.state.user or path in _ENTRANCE:
            return None
        if _wants_page(request) and not self.settings.proxies:
            return to_login(request)
        detail = "Sign in, or send a token as Authorization: Bearer."
        return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})

    def _identify(self, request: Request) -> str | None:
        if header := self.settings.proxy_user_header:
            return proxy.named_user(request, header) or self._bearer(request)
        if name := self.accounts.holder_of(session_of(request)):
            request.state.can_sign_out = True
            return name
        if self.settings.http_host.is_loopback and not self.accounts.exist():
            return LOCAL
        return self._bearer(request)

    def _bearer(self, request: Request) -> str | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        return self.accounts.bearer_of(token.strip(), request.state.address)


def _wants_page(request: Request) -> bool:
    """A page's script must learn that the session is over, and not be handed the login page."""
    return (
        "text/html" in request.headers.get("accept", "")
        and request.headers.get("sec-fetch-mode", "navigate") == "navigate"
        and not request.scope["path"].startswith("/api/")
    )


def _describe_tokens(app: FastAPI) -> None:
    plain = app.openapi

    def described() -> dict[str, Any]:
        schema = plain()
        schema.setdefault("components", {})["securitySchemes"] = {"token": _BEARER}
        for path, operations in schema["paths"].items():
            if path not in _MONITORING:
                for operation in operations.values():
                    operation["security"] = [{"token": []}]
                    operation["responses"]["401"] = {"description": "No token, or a wrong one"}
        return schema

    app.openapi = described  # type: ignore[method-assign]
