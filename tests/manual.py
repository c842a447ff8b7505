"""The tables and commands of a page of the manual."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def table(page, *heads):
    """The rows, as lists of cells, of the one table whose columns begin with these heads."""
    blocks = re.findall(r"(?:^\|.*\n)+", (ROOT / "docs" / page).read_text(), re.MULTILINE)
    tables = [[_cells(line) for line in block.splitlines()] for block in blocks]
    (rows,) = (rows for head, _, *rows in tables if tuple(head[: len(heads)]) == heads)
    return rows


def quoted(cell):
    return re.findall(r"`(.+?)`", cell)


def commands(page):
    """The shell blocks under each heading."""
    sections = re.split(r"^## (.*)\n", (ROOT / "docs" / page).read_text(), flags=re.MULTILINE)
    return {
        heading: re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
        for heading, text in zip(sections[1::2], sections[2::2], strict=True)
    }


def _cells(line):
    return [cell.strip() for cell in line.split("|")[1:-1]]
