"""triage-node erase"""

import sys
from functools import partial
from typing import Annotated

import typer

from triage_node.cli.options import Config, DataDir, ModelFile
from triage_node.errors import TriageError


def erase(
    patient: Annotated[str | None, typer.Argument(help="The Patient ID.")] = None,
    issuer: Annotated[str | None, typer.Option(help="Its issuer, if there are several.")] = None,
    study: Annotated[
        str | None, typer.Option(metavar="UID", help="Instead, erase one study.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask, even on a terminal.")] = False,
    config: Config = None,
    data_dir: DataDir = None,
    model_file: ModelFile = None,
) -> None:
    """Erase a patient's films, cases and reports from the node, for good."""
    from triage_node.settings.loading import load_settings

    settings = load_settings(config, data_dir=data_dir, model=model_file)

    from triage_node.archive import erasing
    from triage_node.archive.search import Archive
    from triage_node.model.site import site_model
    from triage_node.store import erasure
    from triage_node.store.opening import existing_store

    if patient is not None and study is None:
        chosen = partial(erasure.of_patient, patient_id=patient, issuer=issuer)
    elif patient is None and study is not None:
        chosen = partial(erasure.of_study, study_uid=study)
    else:
        raise TriageError("give either a patient's ID or --study")
    with existing_store(settings) as store:
        with store.read() as db:
            found = chosen(db)
        if found and sys.stdin.isatty() and not yes:
            typer.confirm(f"Erase {len(found)} films, with their cases and reports?", abort=True)
        erased = erasing.erase(Archive(store, site_model(settings)), chosen)
    if not erased.films:
        scrubbed = "; any earlier erasure is now complete" if erased.traceless else ""
        raise TriageError(f"the node has no such film{scrubbed}")
    typer.echo(f"Films erased: {erased.films}")
    if settings.database_url:
        typer.echo("PostgreSQL's write-ahead log keeps the rows until it is reused.", err=True)
    if not erased.traceless:
        typer.echo(
            "The database is too large to rewrite beside a running node, so its file may keep a "
            "stray identifier. Run this again when the node is stopped.",
            err=True,
        )
