"""triage-node user"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from triage_node.cli.options import Config, DataDir

if TYPE_CHECKING:
    from sqlalchemy import Connection

app = typer.Typer(help="Say who may use the pages and the API.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The user's name.", callback=lambda name: name.lower())]


@app.command()
def add(
    name: Name,
    with_token: Annotated[
        bool, typer.Option("--token", help="For a program: print a token, and set no password.")
    ] = False,
    config: Config = None,
    data_dir: DataDir = None,
) -> None:
    """Add a user. The password is asked for, or read from standard input."""
    from triage_node.store import users

    password_hash = None if with_token else _ask_password()
    with _transaction(config, data_dir, may_create=True) as db:
        users.add(db, name)
        if password_hash:
            users.set_password(db, name, password_hash)
            return
        issued = users.issue_token(db, name)
    typer.echo(issued)


@app.command()
def password(name: Name, config: Config = None, data_dir: DataDir = None) -> None:
    """Change a user's password, and sign them out everywhere."""
    from triage_node.store import users

    password_hash = _ask_password()
    with _transaction(config, data_dir) as db:
        users.set_password(db, name, password_hash)


@app.command()
def token(name: Name, config: Config = None, data_dir: DataDir = None) -> None:
    """Print a new token for the API. The user's old one stops working."""
    from triage_node.store import users

    with _transaction(config, data_dir) as db:
        issued = users.issue_token(db, name)
    typer.echo(issued)


@app.command()
def remove(name: Name, config: Config = None, data_dir: DataDir = None) -> None:
    """Remove a user, with their sessions and token."""
    from triage_node.store import users

    with _transaction(config, data_dir) as db:
        users.remove(db, name)
        was_last = not users.exist(db)
    if was_last:
        typer.echo(
            "No user is left. Without a proxy, a node on loopback now asks for no login, "
            "and any other lets nobody in.",
            err=True,
        )


@app.command("list")
def list_users(config: Config = None, data_dir: DataDir = None) -> None:
    """List the users, and what each signs in with."""
    from triage_node.store import users

    with _transaction(config, data_dir) as db:
        everyone = users.everyone(db)
    for user in everyone:
        means = {"password": user.password_hash, "token": user.token_digest}
        typer.echo(f"{user.name}\t{', '.join(kind for kind in means if means[kind])}")


def _ask_password() -> str:
    """Returns its hash. As an argument, a password would show in the list of processes."""
    from triage_node.store.credentials import hash_password

    if sys.stdin.isatty():
        return hash_password(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return hash_password(sys.stdin.readline().rstrip("\r\n"))


@contextmanager
def _transaction(
    config: Path | None, data_dir: Path | None, may_create: bool = False
) -> Iterator["Connection"]:
    from triage_node.settings.loading import load_settings
    from triage_node.store.opening import existing_store, new_or_existing_store

    opened = new_or_existing_store if may_create else existing_store
    with opened(load_settings(config, data_dir=data_dir)) as store, store.write() as db:
        yield db
