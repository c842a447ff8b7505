"""What a report and its picture say in words."""

from triage_node.delivery import codes
from triage_node.model.assessment import Assessment, Priority

CAUTION = "Automatic, preliminary and unverified. This is an order of reading, not a diagnosis."
SCOPE = "Looked for: {}. Nothing else was looked for. A finding that is not flagged may be present."
OUTRANKED = "The study stays {} because of another film. This film alone is {}."
NO_SCOPE = "Nothing was looked for. This says nothing of how urgent the film is."


def flags_of(assessment: Assessment) -> list[str]:
    """The flagged findings. "abnormal" says least, so it is last."""
    flagged = [name for name, finding in assessment.findings.items() if finding.flagged]
    return sorted(flagged, key=lambda name: name == "abnormal")


def scope_of(assessment: Assessment) -> str:
    if assessment.priority is Priority.NOT_ASSESSED:
        return NO_SCOPE
    sought = (codes.code_of_finding(name)[0].meaning.lower() for name in assessment.findings)
    return SCOPE.format(", ".join(dict.fromkeys(sought)))


def headline_of(assessment: Assessment, priority: Priority) -> str:
    """For Series Description, which is all of a report that many viewers list."""
    headline = "TRIAGE " + codes.PRIORITIES[priority].meaning.upper()
    if priority != assessment.priority:
        headline += f" by another film; this one {assessment.priority}"
    for count, name in enumerate(flags_of(assessment)):
        longer = f"{headline}{', ' if count else ': '}{name}"
        if codes.long_string(longer + " +") != longer + " +":
            return headline + " +"
        headline = longer
    return headline
