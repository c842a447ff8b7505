"""docs/connect.md from its second step, with its folders and ports exchanged for the test's."""

import json
import os
import re
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from pydicom.data import get_testdata_file

from tests import needs
from tests.manual import ROOT, commands
from tests.nodes import COMMAND, environment, free_port, wait_for

PACKAGED = Path("/etc/orthanc/orthanc.json")


class Machine:
    def __init__(self, folder):
        self.folder = folder
        ports = {port: str(free_port()) for port in ("4242", "8042", "8080", "11112")}
        self._exchanges = ports | {
            "/etc/": f"{folder}/etc/",
            "/var/lib/": f"{folder}/var/lib/",
            "orthanc-test/": f"{ROOT}/orthanc-test/",
            "/opt/triage-node/lib/python3*/site-packages/data_store/data": str(
                Path(get_testdata_file("RG1_UNCR.dcm")).parent
            ),
            "runuser -u triage -- triage-node": COMMAND,
            "service orthanc restart": f"{needs.program('Orthanc')} {folder}/etc/orthanc",
            "storescu": needs.program("storescu"),
            "curl": f"{needs.program('curl')} --noproxy '*'",
        }
        self._environment = environment(
            TRIAGE_PORT=ports["11112"], TRIAGE_HTTP_PORT=ports["8080"], TRIAGE_WORKERS="1"
        )

    def exchange(self, text):
        pattern = "|".join(map(re.escape, self._exchanges))
        return re.sub(pattern, lambda found: self._exchanges[found[0]], text)

    def run(self, block):
        """What it printed, or None if it failed."""
        with self._shell(block, stdout=subprocess.PIPE, text=True) as shell:
            output, _ = shell.communicate()
        print(output)
        return None if shell.returncode else output

    @contextmanager
    def running(self, block):
        with self._shell(block, start_new_session=True) as shell:
            try:
                yield
            finally:
                os.killpg(shell.pid, signal.SIGKILL)

    def _shell(self, block, **how):
        command = ["sh", "-ec", self.exchange(block)]
        return subprocess.Popen(command, cwd=self.folder, env=self._environment, **how)


@pytest.fixture
def machine(tmp_path):
    """As the first step leaves it."""
    machine = Machine(tmp_path)
    if not os.access(PACKAGED, os.R_OK):
        needs.lacking(f"the settings of Debian's Orthanc, {PACKAGED}")
    settings = PACKAGED.read_text()
    # A site's own settings could name its real database and peers.
    altered = subprocess.run([needs.program("dpkg"), "--verify", "orthanc"], capture_output=True)
    if altered.returncode or bytes(PACKAGED) in altered.stdout:
        needs.lacking(f"{PACKAGED} as Debian ships it")
    (tmp_path / "etc/orthanc").mkdir(parents=True)
    (tmp_path / "etc/orthanc/orthanc.json").write_text(machine.exchange(settings))
    return machine


def test_the_manuals_steps_lead_to_a_report_in_orthanc(machine):
    steps = [blocks for title, blocks in commands("connect.md").items() if title[0].isdigit()]
    _, (settings,), (routing, restart), (check, serve), (echo, send), (report, worklist) = steps
    assert machine.run(settings) == machine.run(routing) == ""
    with ExitStack() as stack:
        stack.enter_context(machine.running(restart))
        wait_for(lambda: machine.run("curl -s http://127.0.0.1:8042/system"))
        assert {line.split()[0] for line in machine.run(check).splitlines()} == {"ok"}
        stack.enter_context(machine.running(serve))
        assert json.loads(wait_for(lambda: machine.run(echo), seconds=300)) == {}
        assert machine.run(send) == ""
        assert "NOT ASSESSED" not in wait_for(lambda: machine.run(report))
        assert "RG1" in machine.run(worklist)
        # Catching up would bring the film too, but not as a job that the script has made.
        assert "DicomModalityStore" in machine.run("curl -s 'http://127.0.0.1:8042/jobs?expand'")
