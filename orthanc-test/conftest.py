"""An Orthanc that routes to a node: the pair at ORTHANC_URL, or else a pair started here."""

import os
import subprocess
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path

import httpx
import pytest
from pydicom import dcmread

from tests import needs
from tests.nodes import LOOPBACK, Node, free_port, wait_for


class Orthanc:
    """Orthanc's REST API, which is all that the tests use."""

    def __init__(self, url):
        login = ("orthanc", "orthanc")
        self.settings = {"orthanc_url": url, "orthanc_user": login[0], "orthanc_password": login[1]}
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
        return self.added_to(film, "SR")

    def added_to(self, film, modality):
        keys = {"StudyInstanceUID": film.StudyInstanceUID, "Modality": modality}
        query = {"Level": "Instance", "Query": keys}
        (instance,) = wait_for(lambda: self.post("/tools/find", json=query))
        return dcmread(BytesIO(self.get(f"/instances/{instance}/file").content))

    def study_of(self, instance):
        return self.get(f"/instances/{instance}/study").json()

    def labelled(self, label):
        """The IDs of the studies that the explorer lists under a label."""
        return self.post("/tools/find", json={"Level": "Study", "Query": {}, "Labels": [label]})

    def query(self, modality, level, **keys):
        """A C-FIND. Returns the answers, and the path under which Orthanc keeps them."""
        query = self.post(f"/modalities/{modality}/query", json={"Level": level, "Query": keys})
        return self.get(f"{query['Path']}/answers?expand&simplify").json(), query["Path"]

    def similar(self, **keys):
        return self.query("similar", "Study", **keys)[0]

    def is_idle(self):
        return all(
            job["State"] in ("Success", "Failure") for job in self.get("/jobs?expand").json()
        )

    def routed(self):
        """The IDs of the instances that the script has forwarded, or tried to."""
        jobs = [
            job for job in self.get("/jobs?expand").json() if job["Type"] == "DicomModalityStore"
        ]
        return {instance for job in jobs for instance in job["Content"]["ParentResources"]}


@contextmanager
def local_orthanc(folder, program=None, **settings):
    """The Orthanc program on free ports, and a node for it that is yet to be started."""
    command = [program or needs.program("Orthanc"), Path(__file__).with_name("orthanc.json")]
    http_port, dicom_port = free_port(), free_port()
    caller = f"ORTHANC@{LOOPBACK}"
    node = Node(folder / "node", peers=[caller], pacs=[f"{caller}:{dicom_port}"], **settings)
    variables = {
        "ORTHANC_STORAGE": str(folder / "orthanc"),
        "ORTHANC_HTTP_PORT": str(http_port),
        "ORTHANC_DICOM_PORT": str(dicom_port),
        "NODE_HOST": LOOPBACK,
        "NODE_PORT": str(node.port),
    }
    with subprocess.Popen(command, env=os.environ | variables) as process:
        try:
            with connected(f"http://{LOOPBACK}:{http_port}") as client:
                yield client, node
        finally:
            process.kill()


@contextmanager
def connected(url):
    client = Orthanc(url)
    with client.http:
        wait_for(client.is_up)
        yield client


@pytest.fixture(scope="module")
def orthanc(tmp_path_factory):
    if url := os.environ.get("ORTHANC_URL"):
        with connected(url) as client:
            yield client
    else:
        with local_orthanc(tmp_path_factory.mktemp("pair")) as (client, node), node:
            yield client


@pytest.fixture(scope="module")
def recent_site(tmp_path_factory):
    """An Orthanc that has labels, and its node, which is yet to be started."""
    with local_orthanc(tmp_path_factory.mktemp("recent"), needs.orthanc(labels=True)) as pair:
        yield pair


@pytest.fixture
def old_orthanc(tmp_path):
    with local_orthanc(tmp_path, needs.orthanc(labels=False)) as (client, _):
        yield client


@pytest.fixture
def site(tmp_path):
    """For the tests that start and stop the node themselves."""
    with local_orthanc(tmp_path, catch_up_hours=48) as pair:
        yield pair
