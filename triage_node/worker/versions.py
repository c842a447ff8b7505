"""What it means when a SOP Instance UID comes again in another file."""

from triage_node.store.results import Result


def repeats(new: Result, earlier: Result) -> bool:
    """The same picture of the same patient, as when a PACS resends in another transfer syntax."""
    return same_picture(new, earlier) and new.film.identity == earlier.film.identity


def corrects(new: Result, earlier: Result) -> bool:
    """The same picture with other patient data, or another picture in the same patient's study.

    Where both differ, the UID was reused for an unrelated film, and both films stand.
    """
    if new.film.study_id != earlier.film.study_id:
        return same_picture(new, earlier)
    return new.assessed or not earlier.assessed  # a damaged copy must not withdraw a priority


def same_picture(new: Result, earlier: Result) -> bool:
    return new.pixel_digest is not None and new.pixel_digest == earlier.pixel_digest
