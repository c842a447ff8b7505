"""PostgreSQL with SQLite's types: integers of 64 bits, and text that is ordered by code point.

So the schema and its migrations are written once, and the locale of a database changes nothing.
"""

from typing import Any

from sqlalchemy import Column, Integer, Text
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.postgresql.base import PGDDLCompiler
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg

URL = "postgresql+triage://"


class _Tables(PGDDLCompiler):
    def get_column_specification(self, column: Column[Any], **options: Any) -> str:
        words: str = super().get_column_specification(column, **options)  # type: ignore[no-untyped-call]
        if isinstance(column.type, Text):
            return f'{words} COLLATE "C"'  # in which an index serves LIKE 'start%', too
        return words.replace(" SERIAL", " BIGSERIAL").replace(" INTEGER", " BIGINT")


class Dialect(PGDialect_psycopg):
    supports_statement_cache = True
    ddl_compiler = _Tables
    colspecs = dict(PGDialect_psycopg.colspecs) | {Integer: Integer}  # no cast to 32 bits


registry.register("postgresql.triage", __name__, Dialect.__name__)
