"""When a film was taken, as far as its header tells."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from pydicom import Dataset

from triage_node.imaging.header import text

_EVENTS = ("Acquisition", "Content", "Series", "Study")
_FIRST_YEAR = 1980  # anything earlier is a placeholder, or a clock that was never set
_LAST_SECOND = "235959"


def taken_before(header: Dataset, moment: float) -> bool:
    """Whether every date in the header is earlier. In doubt a film is new, and so is not hidden."""
    return max(_moments(header), default=moment) < moment


def _moments(header: Dataset) -> Iterator[float]:
    """A time that is left out counts as late as it could be. A date with no zone is local."""
    stamp = re.match(r"(\d{8})(\d*)[.\d]*([+-]\d{4})?", text(header, "AcquisitionDateTime"))
    stamps = [stamp.groups("")] if stamp else []
    stamps += [(text(header, f"{name}Date"), text(header, f"{name}Time"), "") for name in _EVENTS]
    for date, time, zone in stamps:
        date, time = re.sub(r"\D", "", date), re.sub(r"\D", "", time.partition(".")[0])
        zone = zone or text(header, "TimezoneOffsetFromUTC").strip()
        with suppress(ValueError, OverflowError):
            whole = f"{date} {time}{_LAST_SECOND[len(time) :]}{zone}"
            moment = datetime.strptime(whole, "%Y%m%d %H%M%S%z" if zone else "%Y%m%d %H%M%S")
            if moment.year >= _FIRST_YEAR:
                yield moment.timestamp()
