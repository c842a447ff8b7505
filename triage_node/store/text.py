"""Text that a database would refuse. No film or query may fail on account of it."""

import hashlib
import re
from typing import Any

from sqlalchemy import Dialect, Text, TypeDecorator

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# PostgreSQL indexes 2,704 bytes, and a study's key has three values. DICOM allows far less.
_KEY_BYTES = 850


class _Shortened(TypeDecorator[str]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and shortened(value)


# For an indexed column whose values others choose.
Key = Text().with_variant(_Shortened(), "postgresql")


def shortened(value: str) -> str:
    """An overlong value ends in its digest, so that it still equals only itself."""
    whole: bytes = storable(value).encode()
    if len(whole) <= _KEY_BYTES:
        return value
    digest = hashlib.sha256(whole).hexdigest()
    return whole[: _KEY_BYTES - len(digest)].decode(errors="ignore") + digest


def storable(value: Any) -> Any:
    """A statement's parameters, with U+FFFD for each NUL and each half of a surrogate pair."""
    match value:
        case str():
            return _UNSTORABLE.sub("\ufffd", value)
        case dict():
            return {name: storable(each) for name, each in value.items()}
        case list() | tuple():
            return type(value)(map(storable, value))
    return value
