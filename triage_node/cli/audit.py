"""triage-node audit"""

import json
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Option

from triage_node.cli.options import AsJson, Config, DataDir, printable

if TYPE_CHECKING:
    from triage_node.store.audit import Inquiry


def audit(
    config: Config = None,
    data_dir: DataDir = None,
    since: Annotated[
        datetime | None, Option(help="Only from this local time on.", metavar="DATE[THH:MM:SS]")
    ] = None,
    patient: Annotated[
        str | None, Option(help="Only queries that were shown this patient.", metavar="ID")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List who asked for what, oldest first."""
    from triage_node.settings.loading import load_settings
    from triage_node.store.audit import read
    from triage_node.store.opening import existing_store

    settings = load_settings(config, data_dir=data_dir)
    with existing_store(settings) as store, store.read() as db:
        for inquiry in read(db, since.timestamp() if since else 0, patient):
            print(_as_json(inquiry) if as_json else _as_text(inquiry))


def _as_json(inquiry: "Inquiry") -> str:
    return json.dumps(asdict(inquiry) | {"asked_at": _time(inquiry)})


def _as_text(inquiry: "Inquiry") -> str:
    terms = " ".join(f"{key}={value}" for key, value in inquiry.terms.items())
    patients = ", ".join(study.patient_id or "(no ID)" for study in inquiry.shown)
    outcome = f"refused: {inquiry.fault}" if inquiry.fault else patients and f"shown: {patients}"
    parts = _time(inquiry), f"{inquiry.who}@{inquiry.address}", inquiry.action, terms, outcome
    return printable("  ".join(filter(None, parts)))


def _time(inquiry: "Inquiry") -> str:
    return datetime.fromtimestamp(inquiry.asked_at).astimezone().isoformat(timespec="seconds")
