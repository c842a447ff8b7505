"""The settings that say who may reach the pages and the API, and how."""

from ipaddress import IPv4Address

from pydantic import IPvAnyAddress

from triage_node.settings.kinds import Group, Port


class Web(Group):
    http_host: IPvAnyAddress = IPv4Address("127.0.0.1")
    """The address of the pages and the API."""
    http_port: Port = 8080
    """The port of the pages, the API, `/healthz` and `/metrics`."""
