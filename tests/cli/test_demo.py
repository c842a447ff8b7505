import subprocess
import sys

from tests.nodes import COMMAND, environment


def demo(*arguments, **variables):
    command = [COMMAND, "demo", "--once", *arguments]
    return subprocess.run(
        command, env=environment(**variables), capture_output=True, text=True, timeout=300
    )


def test_demo_prints_reports_and_similar_cases_and_ignores_the_site(tmp_path):
    site = {"TRIAGE_DATA_DIR": str(tmp_path / "site"), "TRIAGE_MODEL": str(tmp_path / "missing")}
    done = demo(TMPDIR=str(tmp_path), **site)
    assert done.returncode == 0, done.stderr
    reports, similar = done.stdout.split("Similar cases")
    assert "effusion" in reports.lower()
    assert "Recorded, with no report" in reports
    assert similar.count("Derived: ") == 3
    assert list(tmp_path.iterdir()) == []


def test_demo_names_a_file_that_is_no_film(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("not a film")
    done = demo(notes)
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        f"{notes}: the file is not DICOM, PNG or JPEG",
        f"triage-node: there are no films in {notes}",
    ]


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", COMMAND, "serve", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "numba", "pydicom", "sqlalchemy", "fastapi"}
