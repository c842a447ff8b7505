"""Logs on standard error: JSON lines, or plain text on a terminal. They hold no patient data."""

import logging
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path

import structlog
from sqlalchemy.exc import OperationalError
from structlog.typing import EventDict, Processor

from triage_node.errors import TriageError


class _Lines(structlog.WriteLogger):
    """A line that cannot be written, as on a full disk, must not end the thread that logs it."""

    def msg(self, message: str) -> None:
        with suppress(OSError):
            super().msg(message)

    debug = info = warning = error = critical = exception = msg


def configure_logging(level: str) -> None:
    # The DICOM libraries quote a film's values when they complain of them.
    logging.captureWarnings(True)
    for source in ("py.warnings", "pydicom", "pynetdicom"):
        logger = logging.getLogger(source)
        logger.handlers, logger.propagate = [logging.NullHandler()], False
        logger.setLevel(logging.CRITICAL)
    threading.excepthook = _log_crash

    steps: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _describe_error,
    ]
    renderer: Processor = (
        structlog.dev.ConsoleRenderer()
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[*steps, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Lines(sys.stderr),
    )
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=steps))
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)


def cause(error: BaseException) -> str:
    """What went wrong. Only messages that cannot quote a film are repeated."""
    match error:
        case TriageError():
            return str(error)
        case OSError(strerror=str(message)):
            return message
        case OperationalError():
            return str(error.orig)
        case _:
            return type(error).__name__


def _log_crash(crash: threading.ExceptHookArgs) -> None:
    structlog.get_logger().error("thread failed", exc_info=crash.exc_value)


def _describe_error(_logger: object, _method: str, entry: EventDict) -> EventDict:
    given = entry.pop("exc_info", None)
    if given and (error := given if isinstance(given, BaseException) else sys.exception()):
        frames = traceback.extract_tb(error.__traceback__)
        entry["cause"] = cause(error)
        entry["trace"] = [f"{Path(f.filename).name}:{f.lineno} {f.name}" for f in frames]
    return entry
