"""triage-node train"""

from typing import Annotated

import typer

from triage_node.cli import options


def train(
    context: typer.Context,
    labels: options.LabelsFiles,
    output: options.Output,
    recipe: Annotated[str, typer.Option(help="default, paper, or a TOML file.")] = "default",
    seed: options.Seed = 0,
    cache: options.Cache = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Learn a model for the findings and categories that labels files name."""
    with options.extra("train"):
        from triage_node.model.file import load_model, save_model
        from triage_node.training.labels import read_labels
        from triage_node.training.recipe import load_recipe
        from triage_node.training.train import train

        workshop = options.open_workshop(cache, seed, options.open_cluster(context, scheduler))

    options.check_output(output)
    save_model(train(read_labels(labels), load_recipe(recipe), workshop), output)
    workshop.say(f"Wrote {output}, model {load_model(output).identity}")
