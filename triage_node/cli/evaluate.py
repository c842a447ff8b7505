"""triage-node evaluate"""

import json
import zipfile
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from triage_node.cli import options
from triage_node.errors import TriageError

if TYPE_CHECKING:
    from triage_node.model.model import Model
    from triage_node.training.evaluation.predictions import Trial
    from triage_node.training.evaluation.tables import Table
    from triage_node.training.recipe import Recipe


def evaluate(
    context: typer.Context,
    labels: options.LabelsFiles,
    model_file: options.ModelFile = None,
    recipe: Annotated[
        str | None, Option(help="Cross-validate a recipe: default, paper, or a TOML file.")
    ] = None,
    folds: Annotated[
        int | None,
        Option(min=2, max=100, help="Deal new folds.", show_default="the fold column, or 5"),
    ] = None,
    one_out: Annotated[
        bool, Option("--leave-one-out", help="In place of folds, with --model's dictionaries.")
    ] = False,
    sweep: Annotated[
        bool, Option("--sweep", help="Also trace the ROC by retraining at many costs.")
    ] = False,
    against: Annotated[
        str | None, Option(help="Test against a model file, a recipe, or `bundled`.")
    ] = None,
    by: Annotated[list[str] | None, Option(help="Give results by this column too.")] = None,
    prevalence: Annotated[
        float | None, Option(help="Give predictive values at this prevalence too, such as 0.05.")
    ] = None,
    scores: Annotated[Path | None, Option(help="Save each film's prediction as CSV.")] = None,
    report: Annotated[Path | None, Option(help="Write index.html, with plots, here.")] = None,
    as_json: options.AsJson = False,
    seed: options.Seed = 0,
    cache: options.Cache = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Measure a model on labelled films, or cross-validate a recipe by patient."""
    if not recipe and (folds or one_out or sweep):
        raise TriageError("--folds, --leave-one-out and --sweep train models; give a --recipe")
    if folds and one_out:
        raise TriageError("give --folds or --leave-one-out, not both")
    if recipe and model_file and not one_out:
        raise TriageError("give --model or --recipe; to compare the two, use --against")
    if prevalence is not None and not 0 < prevalence < 1:
        raise TriageError(f"--prevalence is {prevalence:g}; give a share between 0 and 1, as 0.05")

    with options.extra("train"):
        from triage_node.model.file import load_model
        from triage_node.model.model import Model
        from triage_node.training.evaluation.crossvalidation import cross_validate
        from triage_node.training.evaluation.leave_one_out import leave_one_out
        from triage_node.training.evaluation.predictions import try_model
        from triage_node.training.evaluation.spreadsheet import save_scores
        from triage_node.training.evaluation.summary import check_columns, summarise
        from triage_node.training.evaluation.tables import remarks, tables
        from triage_node.training.labels import as_name, read_labels
        from triage_node.training.recipe import load_recipe

        if report:
            from triage_node.training.evaluation.report import save_report
        workshop = options.open_workshop(cache, seed, options.open_cluster(context, scheduler))

    examples = [example for example in read_labels(labels) if example.category]
    if not examples:
        raise TriageError("no film is labelled; add a finding's column of 1 and 0, or a category")
    columns = [as_name(column) for column in by or []]
    check_columns(examples, columns)
    first = load_recipe(recipe) if recipe else load_model(model_file)
    second = _rival(against) if against else None
    page = _page_in(report) if report else None
    if scores:
        options.check_output(scores)
        if scores.resolve() in map(Path.resolve, labels):
            raise TriageError(f"--scores would overwrite the labels in {scores}; name another file")

    def run(subject: "Model | Recipe", sweep: bool) -> "Trial":
        if isinstance(subject, Model):
            return try_model(subject, examples, workshop)
        if one_out:
            return leave_one_out(examples, subject, load_model(model_file), workshop, sweep=sweep)
        return cross_validate(examples, subject, workshop, count=folds, sweep=sweep)

    trial, other = run(first, sweep), run(second, False) if second else None
    summary = summarise(trial, by=columns, prevalence=prevalence, against=other)
    if as_json:
        typer.echo(json.dumps(asdict(summary), allow_nan=False))
    else:
        _print(remarks(summary), tables(summary))
    if scores:
        save_scores(trial.predictions, scores)
        workshop.say(f"Wrote {scores}")
    if page:
        save_report(summary, trial, other, page, seed)
        workshop.say(f"Wrote {page}")


def _rival(name: str) -> "Model | Recipe":
    from triage_node.model.file import load_model
    from triage_node.training.recipe import load_recipe

    if name == "bundled":
        return load_model()
    is_model = name.endswith(".npz") or zipfile.is_zipfile(name)
    return load_model(name) if is_model else load_recipe(name)


def _page_in(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TriageError(f"cannot make the folder {folder}: {error.strerror}") from error
    options.check_output(page := folder / "index.html")
    return page


def _print(remarks: Iterable[str], tables: Iterable["Table"]) -> None:
    from rich import box, table
    from rich.console import Console

    # A table keeps its width, so that a narrow terminal never cuts digits off a figure.
    console = Console(markup=False, highlight=False, emoji=False, width=1000)
    console.print(*remarks, sep="\n")
    for each in tables:
        columns = [table.Column(name, justify="right") for name in each.header[1:]]
        grid = table.Table(each.header[0], *columns, box=box.SIMPLE_HEAD, show_edge=False)
        grid.padding = (0, 1, 0, 0)
        for row in each.rows:
            grid.add_row(*row)
        console.print(f"\n{each.title}", style="bold")
        console.print(grid)
        if each.note:
            console.print(each.note, style="dim")
