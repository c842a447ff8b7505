"""Passwords and tokens, and the forms in which they are kept."""

import hashlib
import secrets
import unicodedata

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from triage_node.errors import TriageError

SHORTEST, LONGEST = 12, 256

_ARGON2 = PasswordHasher()


def hash_password(password: str) -> str:
    if not SHORTEST <= len(password) <= LONGEST:
        raise TriageError(f"a password must have {SHORTEST} to {LONGEST} characters")
    if not password.isprintable():
        raise TriageError("a password must have only characters that can be typed in a form")
    return _ARGON2.hash(_encoded(password))


def is_password(password: str, password_hash: str | None) -> bool:
    """It is as much work without a hash, so that the time does not tell which names exist."""
    if password_hash is None:
        _ARGON2.hash(_encoded(password))
        return False
    try:
        return _ARGON2.verify(password_hash, _encoded(password))
    except VerifyMismatchError:
        return False


def new_token() -> str:
    return secrets.token_urlsafe(32)


def digest(token: str) -> str:
    """256 random bits cannot be guessed, so a quick hash is enough."""
    return hashlib.sha256(_encoded(token)).hexdigest()


def _encoded(secret: str) -> bytes:
    """Keyboards differ in how they compose an accented letter."""
    return unicodedata.normalize("NFKC", secret).encode(errors="surrogatepass")
