"""What the site's sign-on proxy says of a request. It is believed only from its own addresses."""

from fastapi import HTTPException, Request

from triage_node.settings.web import Web
from triage_node.web.origins import parse_address

_LONGEST_NAME = 256
_FORWARDING = ("forwarded", "x-forwarded-for", "x-real-ip")


def refuse_other_ways(request: Request, peer: str, settings: Web) -> None:
    if settings.proxies:
        if not _is_proxy(peer, settings):
            raise HTTPException(403, "Reach the node through the site's sign-on proxy.")
    elif settings.http_host.is_loopback and any(name in request.headers for name in _FORWARDING):
        # It would bring the whole network to loopback, with no login or with passwords in clear.
        raise HTTPException(403, "Name this proxy in the settings proxies and proxy_user_header.")


def client_behind(request: Request, peer: str, settings: Web) -> str:
    """Each proxy appends its caller. What stands before the last stranger is that one's claim."""
    hops = ",".join(request.headers.getlist("x-forwarded-for")).split(",")
    client = str(parse_address(peer) or peer)
    while hops and _is_proxy(client, settings) and (hop := parse_address(hops.pop())):
        client = str(hop)
    return client


def named_user(request: Request, header: str) -> str | None:
    values = request.headers.getlist(header)
    if len(values) > 1:
        raise HTTPException(400, f"The proxy must replace any {header}, and not add to it.")
    name = "".join(values).encode("latin-1").decode(errors="backslashreplace")
    if len(name) > _LONGEST_NAME or not name.isprintable():
        raise HTTPException(400, f"{header} must be up to {_LONGEST_NAME} printable characters.")
    return name or None


def _is_proxy(host: str, settings: Web) -> bool:
    address = parse_address(host)
    return address is not None and any(address in network for network in settings.proxies)
