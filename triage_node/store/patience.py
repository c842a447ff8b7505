"""A connection that gives up on a silent server.

TCP notices a machine that has gone, but not a server that is frozen or lost behind a proxy.
"""

import time
from typing import Any

import psycopg
from psycopg.abc import RV, PQGen


class Connection(psycopg.Connection[Any]):
    patience: float = 5  # seconds of silence, outside a transaction

    def wait(self, gen: PQGen[RV], *arguments: Any, **options: Any) -> RV:
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, exchange: PQGen[RV]) -> PQGen[RV]:
        """The driver resumes an exchange several times a second, whether or not it can go on."""
        heard_at = time.monotonic()
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self.patience:
                    self.pgconn.finish()
                    raise psycopg.OperationalError("the database does not answer")
                wanted = exchange.send(ready)
        except StopIteration as end:
            result: RV = end.value
            return result
