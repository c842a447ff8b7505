"""The settings that say what is on the worklist, and in which order."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from triage_node.settings.kinds import Group

Span = Annotated[float, Field(gt=0, le=100_000)]

PLACEHOLDER = re.compile(r"\{(study_uid|accession_number|patient_id|issuer)\}")


def _check_link(template: str) -> str:
    if not re.match(r"(?!javascript:)[a-z][a-z0-9+.-]*://[^{]", template, re.IGNORECASE):
        raise ValueError("must begin with a scheme and a host, such as https://pacs.example")
    rest, count = PLACEHOLDER.subn("", template)
    if not count or "{" in rest:
        raise ValueError("must hold {study_uid}, {accession_number}, {patient_id} or {issuer}")
    return template


class Worklist(Group):
    """The worklist."""

    max_wait_minutes: Span = 120
    """A study that has waited longer moves above all but the `stat` ones. A longer one favours
    urgent films, as the [simulated room](evaluation.md#the-reading-room) shows."""
    expire_hours: Span = 24
    """How long an unread study stays on the list."""
    prior_hours: Span = 24
    """A film that was taken longer than this before it arrived is a prior. It is listed apart, and
    alerts nobody."""
    viewer_url: Annotated[str, AfterValidator(_check_link)] | None = None
    """A link from a study's page into the site's viewer, such as
    `https://pacs.example/viewer?StudyInstanceUIDs={study_uid}`. It may also hold
    `{accession_number}`, `{patient_id}` and `{issuer}`."""
