"""What outside programs make of a report."""

import subprocess

from tests.needs import program


def faults(report):
    """What dciodvfy calls an error, and what dsrdump complains of."""
    verified, dumped = (
        subprocess.run([program(name), report.filename], capture_output=True, errors="replace")
        for name in ("dciodvfy", "dsrdump")
    )
    assert "ComprehensiveSR" in verified.stderr
    assert "Qualitative Evaluations" in dumped.stdout
    errors = [line for line in verified.stderr.splitlines() if line.startswith("Error")]
    return errors + [line for line in dumped.stderr.splitlines() if "VR checker" not in line]
