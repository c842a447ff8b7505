import json
import subprocess
import sys

LEAKS = """
from triage_node.logs import configure_logging
configure_logging("info")

import logging, threading, warnings
import pydicom
warnings.simplefilter("always")
pydicom.Dataset().PatientBirthDate = "Hidden"
logging.getLogger("pynetdicom.dul").critical("Hidden")
threading.Thread(target=int, args=["Hidden"]).start()
"""


def test_neither_a_librarys_complaint_nor_a_threads_crash_quotes_a_value():
    done = subprocess.run([sys.executable, "-c", LEAKS], capture_output=True, text=True, check=True)
    assert "Hidden" not in done.stderr
    assert json.loads(done.stderr)["cause"] == "ValueError"
