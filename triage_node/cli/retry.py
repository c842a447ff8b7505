"""triage-node retry"""

import time
from typing import Annotated

import typer

from triage_node.cli.options import Config, DataDir
from triage_node.errors import TriageError


def retry(
    config: Config = None,
    data_dir: DataDir = None,
    readdress: Annotated[
        tuple[str, str] | None,
        typer.Option(help="Instead, send what waits for OLD to NEW.", metavar="OLD NEW"),
    ] = None,
    abandon: Annotated[
        str | None,
        typer.Option(help="Instead, give up what waits for OLD.", metavar="OLD"),
    ] = None,
    abandon_rejected: Annotated[
        bool,
        typer.Option(
            "--abandon-rejected", help="Instead, give up the messages that were rejected."
        ),
    ] = False,
) -> None:
    """Requeue set-aside films and rejected messages, or deal with what cannot be delivered."""
    from triage_node.settings.loading import load_settings

    settings = load_settings(config, data_dir=data_dir)
    if sum(map(bool, (readdress, abandon, abandon_rejected))) > 1:
        raise TriageError("give either --readdress or --abandon or --abandon-rejected")

    from triage_node.delivery.routing import addresses, kind_of
    from triage_node.store import aside, outbox
    from triage_node.store.opening import existing_store

    old = readdress[0] if readdress else abandon
    with existing_store(settings) as store, store.write() as db:
        if abandon_rejected:
            done = f"Rejected messages abandoned: {outbox.abandon_rejected(db)}"
        elif old is None:
            done = f"Films requeued: {aside.requeue(db, time.time())}"
            if resumed := outbox.resume_rejected(db):
                done += f"\nRejected messages requeued: {resumed}"
        elif old not in outbox.waiting(db):
            raise TriageError(f"no report waits for {old}; `status` lists the addresses")
        elif not readdress:
            done = f"Reports abandoned: {outbox.abandon(db, old)}"
        elif (new := readdress[1]) in set(addresses(settings)) - {old} and kind_of(new) == kind_of(
            old
        ):
            done = f"Reports readdressed: {outbox.readdress(db, old, new)}"
        else:
            raise TriageError(f"{new} is not another entry of the setting that named {old}")
    typer.echo(done)
