"""Identifiers for files, also for those that come with none."""

import hashlib
from dataclasses import replace
from pathlib import Path
from uuid import NAMESPACE_OID, uuid5

from triage_node.imaging import UnreadableFilmError, read_header
from triage_node.imaging.files import Format, format_of
from triage_node.store.identity import KEYWORDS, Identity

_NOBODY = Identity(**dict.fromkeys(KEYWORDS, "") | {"modality": "OT"})


def identity_of(path: Path) -> Identity:
    """The header's. A file with no UID gets some that follow from its bytes, wherever it lies."""
    identity = Identity.of(read_header(path)) if format_of(path) is Format.DICOM else _NOBODY
    if identity.instance_uid:
        return identity
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UnreadableFilmError(f"the file cannot be opened: {error.strerror}") from None
    uids = {
        name: getattr(identity, name) or f"2.25.{uuid5(NAMESPACE_OID, name + digest).int}"
        for name in ("study_uid", "series_uid", "instance_uid")  # PS3.5 B.2
    }
    return replace(identity, **uids)
