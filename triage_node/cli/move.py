"""triage-node move-database"""

import typer

from triage_node.cli.options import Config, DataDir


def move_database(config: Config = None, data_dir: DataDir = None) -> None:
    """Move a stopped node's data from SQLite to the empty database that database_url names."""
    from triage_node.settings.loading import load_settings

    settings = load_settings(config, data_dir=data_dir)

    from triage_node.store.moving import move
    from triage_node.store.pairing import MOVED

    if move(settings, lambda table, rows: typer.echo(f"{table:<12} {rows:>12,} rows verified")):
        typer.echo("The data is now in PostgreSQL. Start the node with the same database_url.")
    else:
        typer.echo("The data is in PostgreSQL already.")
    if (old := settings.data_dir / MOVED).exists():
        typer.echo(f"Delete {old} once the node runs well, since it names patients.")
