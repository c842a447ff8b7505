"""Who gets which report."""

from collections.abc import Collection

import structlog

from triage_node.model.assessment import Priority
from triage_node.peers import Destination
from triage_node.settings import Settings
from triage_node.store import Store, outbox

_WANTED = {
    "stat": {Priority.STAT},
    "high": {Priority.STAT, Priority.HIGH},
    "routine": set(Priority),
}

log = structlog.get_logger()


def audience(
    settings: Settings, priority: Priority, told: Collection[Destination] = ()
) -> list[Destination]:
    """Those who ask for this priority, and those who were `told` what the report corrects."""
    titles_told = {destination.ae_title for destination in told}

    def asks(pacs: Destination) -> bool:
        lowest = settings.lowest_priority.get(pacs.ae_title, "routine")
        return not settings.silent and priority in _WANTED[lowest]

    return [pacs for pacs in settings.pacs if asks(pacs) or pacs.ae_title in titles_told]


def follow_moved_pacs(store: Store, settings: Settings) -> None:
    """Give the reports that wait for an address that is no longer set to its successor."""
    with store.write() as db:
        gone = outbox.waiting(db).keys() - map(str, settings.pacs)
        for old in gone:
            title = Destination.parse(old).ae_title
            heirs = [pacs for pacs in settings.pacs if pacs.ae_title == title]
            if not heirs and len(gone) == len(settings.pacs) == 1:
                heirs = [pacs for pacs in settings.pacs if not outbox.ever_addressed(db, pacs)]
            if len(heirs) == 1:
                count = outbox.readdress(db, old, heirs[0])
                log.info("reports readdressed", old=old, new=str(heirs[0]), count=count)
            else:
                log.warning("reports wait for a pacs that is not set; see retry --help", pacs=old)
