"""Keeps other sites' pages out. Another port of the same host is another site."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address

from fastapi import HTTPException, Request

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with no-referrer, the node's own forms send Origin: null
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_HOST = re.compile(r"(?:\[(?P<ipv6>.+)\]|(?P<name>[^:]+))(?::\d+)?")


def protective_headers(request: Request) -> dict[str, str]:
    if is_https(request):
        return _HEADERS | {"Strict-Transport-Security": "max-age=31536000"}
    return _HEADERS


def refuse_other_sites(request: Request) -> None:
    if _is_rebound(request):
        raise HTTPException(421, "On loopback, call the node localhost or 127.0.0.1.")
    if _is_foreign(request) and not _is_link(request):
        raise HTTPException(403, "Another site's page may only link to the node.")


def is_https(request: Request) -> bool:
    return bool(request.scope["scheme"] == "https")


def parse_address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.strip().partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _is_rebound(request: Request) -> bool:
    """A site can point its own name at loopback. Under HTTPS the certificate gives that away."""
    if is_https(request) or not _is_loopback(request.scope["server"][0]):
        return False
    host = _HOST.fullmatch(request.headers.get("host", "localhost"))
    return not (host and _is_loopback(host["ipv6"] or host["name"]))


def _is_loopback(host: str) -> bool:
    address = parse_address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _is_foreign(request: Request) -> bool:
    """No page can set these headers. A program that is not a browser sends neither."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    if (origin := request.headers.get("origin")) is None:
        return False
    # A proxy may have changed the host and ended HTTPS. For another site's page to send this
    # header, its browser must first ask leave, and gets none.
    host = request.headers.get("x-forwarded-host") or request.headers.get("host")
    return origin not in (f"https://{host}", f"{request.scope['scheme']}://{host}")


def _is_link(request: Request) -> bool:
    return request.method == "GET" and request.headers.get("sec-fetch-dest") == "document"
