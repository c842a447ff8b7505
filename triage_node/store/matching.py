"""The attribute matching of PS3.4 C.2.2.2, as SQL conditions that an index can serve."""

import re
from collections.abc import Callable, Sequence
from datetime import date

from pydicom.datadict import dictionary_VR
from sqlalchemy import ColumnElement, Text, and_, func, or_, select, true, union_all

from triage_node.errors import TriageError
from triage_node.store.names import GROUPS, folded_groups
from triage_node.store.schema import films

Condition = ColumnElement[bool]

_LIKE = str.maketrans({"*": "%", "?": "_", "%": "/%", "_": "/_", "/": "//"})
_TIME = re.compile(r"([01]\d|2[0-3])([0-5]\d(([0-5]\d|60)(\.\d{1,6})?)?)?", re.ASCII)
_MIDNIGHT, _END_OF_DAY = "000000.000000", "235960.999999"


class BadQueryError(TriageError):
    """The message quotes no patient's data, and fits a DICOM Error Comment."""


def is_universal(value: str) -> bool:
    return not value.strip("*")


def matching(keyword: str, column: ColumnElement[str], value: str) -> Condition:
    """Whether `column` matches a key that is not universal. An empty attribute never does."""
    try:
        return _BY_VR.get(dictionary_VR(keyword), _text)(column, value)
    except ValueError as error:
        raise BadQueryError(f"{keyword} {error}") from None


def literally(keyword: str, column: ColumnElement[str], value: str) -> Condition:
    """As C-MOVE matches: a list of UIDs, or one text in which nothing is a wildcard."""
    return matching(keyword, column, value) if dictionary_VR(keyword) == "UI" else column == value


def _text(column: ColumnElement[str], value: str) -> Condition:
    if "*" in value or "?" in value:
        return column.like(value.translate(_LIKE), escape="/")
    return column == value


def _codes(column: ColumnElement[str], value: str) -> Condition:
    return and_(column != "", or_(*(_text(column, code.strip()) for code in value.split("\\"))))


def _uids(column: ColumnElement[str], value: str) -> Condition:
    if "*" in value or "?" in value:
        raise ValueError("takes no wildcard")
    return column.in_([uid.strip() for uid in value.split("\\") if uid])


def _number(column: ColumnElement[str], value: str) -> Condition:
    if not re.fullmatch(r"[-+]?[0-9]+", value):
        raise ValueError("must be a whole number")
    return and_(column != "", func.ltrim(column, "+0") == value.lstrip("+0"))


def _patient_name(_column: ColumnElement[str], value: str) -> Condition:
    """One component group may match any of a name's groups. Several must each match their own."""
    groups = folded_groups(value)
    if "=" not in value:
        return _name_group(GROUPS, groups[GROUPS[0]])
    return and_(*(_name_group([column], pattern) for column, pattern in groups.items()))


def _name_group(columns: Sequence[str], pattern: str) -> Condition:
    """`Doe^*` finds plain `Doe` too, which is short for `Doe^^^^`."""
    stem = re.sub(r"(\^\**)+$", "", pattern)
    if is_universal(stem):
        return true()
    forms = [pattern] if stem == pattern else [stem, f"{stem}^*"]
    # A union, because SQLite takes no index for a LIKE within an OR.
    named = films.alias()
    found = (select(named.c.id).where(_text(named.c[c], form)) for c in columns for form in forms)
    return films.c.id.in_(union_all(*found))


def _dates(column: ColumnElement[str], value: str) -> Condition:
    first, last = _range(value, _is_date, "YYYYMMDD")
    if first == last:
        return column == first
    return and_(column.between(first or "00000000", last or "99999999"), func.length(column) == 8)


def _times(column: ColumnElement[str], value: str) -> Condition:
    """A time stands for all that begin with it, so `-10` reaches to the end of that hour."""
    first, last = _range(value.replace(":", ""), _TIME.fullmatch, "HHMMSS")
    written = func.replace(column, ":", "", type_=Text)
    moment = written.concat(func.substr(_MIDNIGHT, func.length(written) + 1))
    within = moment.between(first + _MIDNIGHT[len(first) :], last + _END_OF_DAY[len(last) :])
    return and_(column != "", within)


def _range(value: str, is_valid: Callable[[str], object], form: str) -> tuple[str, str]:
    """Both ends, of which one may be open and is then empty."""
    first, dash, last = (part.strip() for part in value.partition("-"))
    ends = [end for end in (first, last) if end]
    if not ends or not all(map(is_valid, ends)):
        raise ValueError(f"must be {form}, or a range of such")
    if first and last and first[: len(last)] > last:
        raise ValueError("is a range that ends before it begins")
    return first, last if dash else first


def _is_date(text: str) -> bool:
    try:
        return text.isdigit() and len(text) == 8 and bool(date.fromisoformat(text))
    except ValueError:
        return False


_BY_VR: dict[str, Callable[[ColumnElement[str], str], Condition]] = {
    "CS": _codes,
    "DA": _dates,
    "IS": _number,
    "PN": _patient_name,
    "TM": _times,
    "UI": _uids,
}
