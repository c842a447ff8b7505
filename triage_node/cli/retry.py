"""triage-node retry"""

import time
from typing import Annotated

import typer

from triage_node.cli.serve import Config, DataDir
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
) -> None:
    """Requeue the films that were set aside, or deal with reports for a PACS that has gone."""
    from triage_node.settings.loading import load_settings

    settings = load_settings(config, data_dir=data_dir)
    if readdress and abandon:
        raise TriageError("give either --readdress or --abandon")

    from triage_node.store import aside, outbox
    from triage_node.store.migrations import existing_store

    old = readdress[0] if readdress else abandon
    others = {str(pacs): pacs for pacs in settings.pacs if str(pacs) != old}
    with existing_store(settings.data_dir) as store, store.write() as db:
        if old is None:
            done = f"Films requeued: {aside.requeue(db, time.time())}"
        elif old not in outbox.waiting(db):
            raise TriageError(f"no report waits for {old}; `status` lists the addresses")
        elif not readdress:
            done = f"Reports abandoned: {outbox.abandon(db, old)}"
        elif new := others.get(readdress[1]):
            done = f"Reports readdressed: {outbox.readdress(db, old, new)}"
        else:
            raise TriageError(f"{readdress[1]} is not another entry of the setting pacs")
    typer.echo(done)
