"""The settings that say who may reach the pages and the API, and how."""

from ipaddress import IPv4Address, IPv4Network, IPv6Network, ip_network
from typing import Annotated, Self

from pydantic import Field, IPvAnyAddress, model_validator

from triage_node.settings.kinds import Group, Location, Port, each


def _proxy(text: str) -> IPv4Network | IPv6Network:
    network = ip_network(text)
    if not network.prefixlen:
        raise ValueError(f"{text} would let anyone be any user; give the proxy's own address")
    return network


class Web(Group):
    """HTTP and login."""

    http_host: IPvAnyAddress = IPv4Address("127.0.0.1")
    """The address of the pages and the API. Any but loopback needs a [login](login.md)."""
    http_port: Port = 8080
    """The port of the pages, the API, `/healthz` and `/metrics`."""
    https_certificate: Location | None = None
    """A PEM certificate, followed by any intermediate ones. With it the port speaks only HTTPS."""
    https_key: Location | None = None
    """Its private key, with no password."""
    proxies: Annotated[tuple[IPv4Network | IPv6Network, ...], each(_proxy)] = ()
    """The addresses or networks of the site's [sign-on proxy](login.md#behind-a-sign-on-proxy).
    Requests from elsewhere are then refused."""
    proxy_user_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")] | None = None
    """The header in which that proxy names the user, such as `X-Forwarded-User`."""

    @model_validator(mode="after")
    def _login_is_whole(self) -> Self:
        if bool(self.https_certificate) != bool(self.https_key):
            raise ValueError("HTTPS needs both https_certificate and https_key")
        if bool(self.proxies) != bool(self.proxy_user_header):
            raise ValueError("a sign-on proxy needs both proxies and proxy_user_header")
        if not (self.http_host.is_loopback or self.https_certificate or self.proxies):
            raise ValueError(
                f"to serve the pages on {self.http_host}, set up a login: either https_certificate "
                "and https_key, with `triage-node user add NAME`, or proxies and proxy_user_header"
            )
        return self
