"""The guard and the server on a real socket, around an app that is small enough to see through."""

import ssl
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from ipaddress import ip_address

import httpx
from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, Response

from tests.nodes import LOOPBACK, free_port
from triage_node.settings.web import Web
from triage_node.store import Store, audit, users
from triage_node.store.credentials import hash_password
from triage_node.store.migrations import migrate
from triage_node.web.guard import guard, user_of
from triage_node.web.server import serving_http

PASSWORD = "a long enough password"
BROWSER = {"Accept": "text/html"}
FILM = '<svg xmlns="http://www.w3.org/2000/svg" width="8" height="8"/>'

hashed = cache(hash_password)


@dataclass
class Site:
    store: Store
    port: int
    url: str
    trust: ssl.SSLContext
    reached: list = field(default_factory=list)
    clients: ExitStack = field(default_factory=ExitStack)

    def client(self, address=LOOPBACK, **headers):
        transport = httpx.HTTPTransport(verify=self.trust, local_address=address)
        client = httpx.Client(base_url=self.url, transport=transport, headers=headers, timeout=30)
        return self.clients.enter_context(client)

    def add(self, name):
        with self.store.write() as db:
            users.add(db, name)
            users.set_password(db, name, hashed(PASSWORD))

    def audited(self):
        with self.store.read() as db:
            return [(i.who, i.address, i.action, i.fault) for i in audit.read(db)]


def sign_in(client, name="reader", password=PASSWORD, **query):
    return client.post("/login", data={"name": name, "password": password}, params=query)


@contextmanager
def guarded(folder, credentials=None, **values):
    """Whatever `http_host` the guard is told of, the socket stays on loopback."""
    trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if credentials:
        values |= {"https_certificate": credentials.certificate, "https_key": credentials.key}
        trust.load_verify_locations(credentials.trusted)
    settings = Web(http_port=free_port(), **values)
    url = f"{'https' if credentials else 'http'}://{LOOPBACK}:{settings.http_port}"
    with closing(Store(folder)) as store:
        migrate(store)
        site = Site(store, settings.http_port, url, trust)
        app = _app(site.reached)
        guard(app, store, settings)
        on_loopback = settings.model_copy(update={"http_host": ip_address(LOOPBACK)})
        with serving_http(app, on_loopback), site.clients:
            yield site


def _app(reached):
    app = FastAPI()

    @app.get("/healthz")
    def health():
        return "ok"

    @app.get("/")
    def page():
        reached.append("page")
        return HTMLResponse('<h1>Worklist</h1><form method="post" action="/api/read"><button>')

    @app.get("/film")
    def film():
        reached.append("film")
        return Response(FILM, media_type="image/svg+xml")

    @app.get("/api/me")
    def me(request: Request):
        reached.append("me")
        return [user_of(request), request.client.host, request.state.can_sign_out]

    @app.post("/api/read")
    async def read(request: Request):
        await request.body()
        reached.append("read")

    return app
