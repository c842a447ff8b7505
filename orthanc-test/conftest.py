"""An Orthanc that routes to a node: the pair at ORTHANC_URL, or else a pair started here."""

import os
import subprocess
from contextlib import contextmanager, nullcontext, suppress
from io import BytesIO
from pathlib import Path

import httpx
import pytest
from pydicom import dcmread

from tests.needs import program
from tests.nodes import LOOPBACK, Node, free_port, wait_for


class Orthanc:
    """Orthanc's REST API, which is all that the tests use."""

    def __init__(self, url):
        login = ("orthanc", "orthanc")
        self.http = httpx.Client(base_url=url, auth=login, timeout=30, trust_env=False)

    def get(self, path):
        return self.http.get(path).raise_for_status()

    def post(self, path, **body):
        return self.http.post(path, **body).raise_for_status().json()

    def is_up(self):
        with suppress(httpx.TransportError):
            return self.get("/system")

    def upload(self, dataset):
        """Store an instance, and return Orthanc's ID for it."""
        file = BytesIO()
        dataset.save_as(file, enforce_file_format=True)
        return self.post("/instances", content=file.getvalue())["ID"]

    def report_on(self, film):
        """Wait for the one report in the film's study."""
        keys = {"StudyInstanceUID": film.StudyInstanceUID, "Modality": "SR"}
        query = {"Level": "Instance", "Query": keys}
        (report,) = wait_for(lambda: self.post("/tools/find", json=query))
        return dcmread(BytesIO(self.get(f"/instances/{report}/file").content))

    def similar(self, **keys):
        query = self.post("/modalities/similar/query", json={"Level": "Study", "Query": keys})
        return self.get(f"{query['Path']}/answers?expand&simplify").json()

    def routed(self):
        """The IDs of the instances that the script has forwarded, or tried to."""
        jobs = [
            job for job in self.get("/jobs?expand").json() if job["Type"] == "DicomModalityStore"
        ]
        return {instance for job in jobs for instance in job["Content"]["ParentResources"]}


@contextmanager
def local_pair(folder):
    """Start the Orthanc program and a node on free ports, and give Orthanc's URL."""
    command = [program("Orthanc"), Path(__file__).with_name("orthanc.json")]
    http_port, dicom_port = free_port(), free_port()
    caller = f"ORTHANC@{LOOPBACK}"
    with Node(folder / "node", peers=[caller], pacs=[f"{caller}:{dicom_port}"]) as node:
        variables = {
            "ORTHANC_STORAGE": str(folder / "orthanc"),
            "ORTHANC_HTTP_PORT": str(http_port),
            "ORTHANC_DICOM_PORT": str(dicom_port),
            "NODE_HOST": LOOPBACK,
            "NODE_PORT": str(node.port),
        }
        with subprocess.Popen(command, env=os.environ | variables) as process:
            try:
                yield f"http://{LOOPBACK}:{http_port}"
            finally:
                process.kill()


@pytest.fixture(scope="module")
def orthanc(tmp_path_factory):
    given = os.environ.get("ORTHANC_URL")
    pair = nullcontext(given) if given else local_pair(tmp_path_factory.mktemp("pair"))
    with pair as url:
        client = Orthanc(url)
        with client.http:
            wait_for(client.is_up)
            yield client
