"""Exit with 0 if the node in this container is healthy, and otherwise say why not.

It runs every few seconds, so it finds its three settings without importing the node.
"""

import os
import ssl
import sys
import tomllib
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path

config = os.environ.get("TRIAGE_CONFIG")
written = tomllib.loads(Path(config).read_text(encoding="utf-8")) if config else {}


def setting(name: str, default: str = "") -> str:
    return os.environ.get(f"TRIAGE_{name.upper()}") or str(written.get(name, default))


host, port = setting("http_host", "127.0.0.1"), int(setting("http_port", "8080"))
host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
if setting("https_certificate"):
    # The certificate bears the site's name for the node, and nothing secret is sent.
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    node: HTTPConnection = HTTPSConnection(host, port, timeout=5, context=context)
else:
    node = HTTPConnection(host, port, timeout=5)

try:
    node.request("GET", "/healthz")
    answer = node.getresponse()
    print(answer.read().decode())
except (OSError, HTTPException) as error:
    sys.exit(f"the node does not answer on port {port}: {error}")
sys.exit(answer.status != 200)
