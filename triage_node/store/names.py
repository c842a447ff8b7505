"""Person names in the form in which they are compared (PS3.4 C.2.2.2.1)."""

import unicodedata

# The columns of `films` that hold a name's component groups (PS3.5 6.2.1), each folded.
GROUPS = ("alphabetic_name", "ideographic_name", "phonetic_name")


def folded_groups(name: str) -> dict[str, str]:
    """Without case, and without the empty components that a name may end in."""
    folded = "".join(map(_fold, unicodedata.normalize("NFC", name)))
    groups = [*folded.split("=", 2), "", ""]
    return {
        column: group.rstrip("^= ").strip() for column, group in zip(GROUPS, groups, strict=False)
    }


def _fold(letter: str) -> str:
    """One letter stays one, so that `?` matches a ß."""
    folded = letter.casefold()
    return folded if len(folded) == 1 else letter.lower()[0]
