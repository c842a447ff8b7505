"""triage-node similar"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from triage_node.cli.options import AsJson, Config, DataDir, ModelFile, check_output, printable
from triage_node.errors import TriageError

if TYPE_CHECKING:
    from triage_node.archive.match import Match

_MOST_FILMS = 50


def similar(
    paths: Annotated[list[Path], typer.Argument(help="The query: one film, or several as one.")],
    top: Annotated[int, typer.Option(min=1, max=1000, help="How many cases to list.")] = 10,
    roi: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="A region, in fractions of the image.")
    ] = None,
    finding: Annotated[str | None, typer.Option(help="Only cases with this finding.")] = None,
    order: Annotated[
        str,
        typer.Option(metavar="findings|l1", help="With the findings' scores, or by looks alone."),
    ] = "findings",
    sheet: Annotated[Path | None, typer.Option(help="A PNG file for a contact sheet.")] = None,
    config: Config = None,
    data_dir: DataDir = None,
    model_file: ModelFile = None,
    as_json: AsJson = False,
) -> None:
    """Find other patients' cases that look like these films, nearest first."""
    from triage_node.settings.loading import load_settings

    settings = load_settings(config, data_dir=data_dir, model=model_file)

    from triage_node.archive.opening import open_archive
    from triage_node.archive.search import Order, Region
    from triage_node.archive.sheet import contact_sheet
    from triage_node.imaging import find_films, read_film
    from triage_node.model.site import site_model
    from triage_node.training.labels import as_name

    region, files = None if roi is None else Region.parse(roi), list(find_films(paths))
    if order not in list(Order):
        raise TriageError(f"--order is {' or '.join(Order)}")
    if not 0 < len(files) <= _MOST_FILMS:
        raise TriageError(f"a query is 1 to {_MOST_FILMS} films, and this has {len(files)}")
    if sheet:
        check_output(sheet)
    name = finding and as_name(finding)
    with open_archive(settings, site_model(settings)) as archive:
        matches = archive.similar(files, top=top, region=region, finding=name, order=Order(order))
    for match in matches:
        typer.echo(_json(match) if as_json else _text(match))
    if not matches:
        which = f" has the finding {name}" if name else " is in the archive"
        typer.echo(f"No other patient's film of this category{which}.", err=True)
    if sheet:
        picture = contact_sheet([*map(read_film, files)], matches, archive.store.folder, region)
        try:
            sheet.write_bytes(picture)
        except OSError as error:
            raise TriageError(f"cannot write {sheet}: {error.strerror}") from None


def _json(match: "Match") -> str:
    film = match.result.film
    return json.dumps(
        {"rank": match.rank, "distance": match.distance, "file": film.source}
        | asdict(film.identity)
        | {"priority": match.study_priority, "findings": match.findings}
    )


def _text(match: "Match") -> str:
    film = match.result.film
    findings = ", ".join(f"{name} ({basis})" for name, basis in match.findings.items())
    where = film.source or f"study {film.identity.accession_number or film.identity.study_uid}"
    return printable(f"{match.rank:>3}  {match.distance:.3f}  {where}  {findings}".rstrip())
