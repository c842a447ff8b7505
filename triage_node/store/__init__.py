"""What the node keeps: a folder of files, and a database with one module for each of its tables.

The functions of those modules take a connection, so that a caller can commit several as one.
"""

from triage_node.store.database import STORAGE_ERRORS, Store

__all__ = ["STORAGE_ERRORS", "Store"]
