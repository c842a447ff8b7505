"""A start waits for a shared database, which after a power cut may be up later than the node."""

import re
import threading
import time

import structlog

from triage_node.logs import cause
from triage_node.store.database import STORAGE_ERRORS, Store

_PATIENCE = 60  # seconds for which a start waits for the database
_HOPELESS = re.compile("password|does not exist|pg_hba|certificate")

log = structlog.get_logger()


def await_database(store: Store, stop: threading.Event) -> None:
    """It also returns if waiting is of no use, and `migrate` then explains the failure."""
    deadline, told = time.monotonic() + _PATIENCE, None
    while True:
        try:
            with store.read():
                return
        except STORAGE_ERRORS as error:
            why = cause(error)
        if _HOPELESS.search(why) or time.monotonic() > deadline or stop.wait(1):
            return
        if why != told:
            log.warning("waiting for the database", cause=(told := why))
