"""Which channels there are, and which of them gets which report."""

from collections.abc import Collection

import structlog

from triage_node.delivery import hl7, orthanc, picture, sr
from triage_node.delivery.channel import Channel
from triage_node.settings import Settings
from triage_node.store import Store, outbox
from triage_node.store.results import Result

log = structlog.get_logger()


def channels(settings: Settings) -> list[Channel]:
    """All that are set, though a silent node uses none."""
    makers = sr.channels, hl7.channels, orthanc.channels, picture.channels
    return [channel for make in makers for channel in make(settings)]


def addresses(settings: Settings) -> list[str]:
    return [channel.address for channel in channels(settings)]


def terms_of(settings: Settings) -> dict[str, str]:
    """All that `audience` goes by, which machines that share an outbox must have alike."""
    return {
        "destinations": repr(sorted(addresses(settings))),
        "lowest_priority": repr(sorted(settings.lowest_priority.items())),
        "hl7_message": settings.hl7_message,
        "silent": repr(settings.silent),
    }


def audience(settings: Settings, result: Result, told: Collection[str] = ()) -> list[str]:
    """Where the report on a result goes. `told` is where the reports that it replaces went."""
    roles_told = set(map(_role, told))

    def gets_it(channel: Channel) -> bool:
        was_told = _role(channel.address) in roles_told
        # A correction waits out a silence, so that nobody is left with what it corrects.
        return (was_told or not settings.silent) and channel.wants(result, was_told)

    return [channel.address for channel in channels(settings) if gets_it(channel)]


def kind_of(address: str) -> str:
    """Empty for a PACS that takes reports. A transport, as in `mllp+tls`, is no part of it."""
    return address.rpartition("://")[0].partition("+")[0]


def follow_moved_pacs(store: Store, settings: Settings) -> None:
    """Give the messages that wait for an address that is no longer set to its successor."""
    present = addresses(settings)
    with store.write() as db:
        gone = outbox.waiting(db).keys() - present
        for old in gone:
            alike = [new for new in present if kind_of(new) == kind_of(old)]
            heirs = [new for new in alike if "@" in old and _role(new) == _role(old)]
            gone_alike = [each for each in gone if kind_of(each) == kind_of(old)]
            if not heirs and len(gone_alike) == len(alike) == 1:
                heirs = [new for new in alike if not outbox.ever_addressed(db, new)]
            if len(heirs) == 1:
                count = outbox.readdress(db, old, heirs[0])
                log.info("reports readdressed", old=old, new=heirs[0], count=count)
            else:
                log.warning(
                    "reports wait for an address that is not set; see retry --help", old=old
                )


def _role(address: str) -> str:
    """What outlasts a move to another host: the kind, and the AE title if there is one."""
    return address.rpartition("@")[0] or kind_of(address)
