"""Two character sets of PS3.3 C.12.1.1.2 that pydicom 3.0 decodes wrongly."""

from pydicom import charset


def register_character_sets() -> None:
    # It does not know Latin-9, and takes it for Latin-1.
    _register("iso8859_15", b"\x1b-b", "ISO_IR 203", "ISO 2022 IR 203")
    # Under its own name for GB 2312, it leaves the escape sequence in the text.
    _register("gb2312", b"\x1b$)A", "ISO 2022 IR 58")


def _register(codec: str, escape: bytes, *terms: str) -> None:
    charset.python_encoding.update(dict.fromkeys(terms, codec))
    charset.CODES_TO_ENCODINGS[escape] = codec
    charset.ENCODINGS_TO_CODES[codec] = escape
