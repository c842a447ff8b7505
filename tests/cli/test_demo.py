import subprocess

import httpx

from tests.nodes import COMMAND, environment, wait_for


def demo(*arguments):
    command = [COMMAND, "demo", "--once", *arguments]
    return subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=300)


def test_demo_prints_reports_opens_its_worklist_and_ignores_the_site(tmp_path):
    scratch, opened, printed = tmp_path / "scratch", tmp_path / "opened", tmp_path / "printed"
    scratch.mkdir()
    site = {"TRIAGE_DATA_DIR": str(scratch / "site"), "TRIAGE_MODEL": str(scratch / "missing")}
    desktop = {"DISPLAY": ":none", "BROWSER": f"sh -c 'echo $0 > {opened}' %s"}
    env = environment(TMPDIR=str(scratch), **site, **desktop)
    with (
        printed.open("w") as output,
        subprocess.Popen([COMMAND, "demo"], env=env, stdout=output) as process,
    ):
        try:
            wait_for(lambda: process.poll() or (opened.exists() and opened.read_text()), 300)
            page = opened.read_text().strip()
            listed = httpx.get(f"{page}api/studies", trust_env=False).json()["studies"]
        finally:
            process.terminate()
    assert process.returncode == 0
    assert [study["state"] for study in listed] == ["unread"] * 5
    reports, similar = printed.read_text().split("Similar cases")
    assert "effusion" in reports.lower()
    assert "Recorded, with no report" in reports
    assert similar.count("Derived: ") == 3
    assert f"The worklist is at {page}" in similar
    assert list(scratch.iterdir()) == []


def test_demo_names_a_file_that_is_no_film(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("not a film")
    done = demo(notes)
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        f"{notes}: the file is not DICOM, PNG or JPEG",
        f"triage-node: there are no films in {notes}",
    ]
