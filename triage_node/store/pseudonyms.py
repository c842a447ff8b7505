"""Names that stay the same from one export to the next, and that only the node can link."""

import hmac
import json
import secrets

from triage_node.errors import TriageError
from triage_node.store.audit import Disclosure
from triage_node.store.folder import DataFolder

_KEY_BYTES = 32


class Pseudonyms:
    """Keyed, since patient IDs are few enough to try them all against a plain hash."""

    def __init__(self, folder: DataFolder) -> None:
        path = folder.root / "pseudonyms.key"
        try:
            folder.write_once(path, secrets.token_bytes(_KEY_BYTES))
            self._key = path.read_bytes()
        except OSError as error:
            raise TriageError(f"cannot use {path}: {error.strerror}") from None
        if len(self._key) != _KEY_BYTES:
            raise TriageError(f"{path} is damaged; restore it, or delete it for new pseudonyms")

    def patient(self, study: Disclosure) -> str:
        """A study that names no patient is a patient of its own."""
        if study.patient_id:
            return self._name("p", study.patient_id, study.issuer)
        return self._name("s", study.study_uid)

    def film(self, digest: str) -> str:
        return self._name("f", digest)

    def _name(self, letter: str, *values: str) -> str:
        """The letter keeps a spreadsheet from taking the name for a number."""
        message = json.dumps([letter, *values]).encode()
        return letter + hmac.new(self._key, message, "sha256").hexdigest()[:20]
