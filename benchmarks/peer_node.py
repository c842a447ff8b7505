"""A plain node, of pynetdicom with its defaults, the peer encoder and highdicom.

It syncs nothing and keeps no database, so it does less for a film than the product does.
"""

import multiprocessing
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from traceback import print_exception

import cv2
import highdicom as hd
import numpy as np
from pydicom import Dataset, dcmread
from pydicom.sr.codedict import codes
from pydicom.uid import ComprehensiveSRStorage, ComputedRadiographyImageStorage
from pynetdicom import AE, evt
from threadpoolctl import threadpool_limits

from benchmarks.peer_encoder import PeerEncoder
from benchmarks.site import LOOPBACK, free_port
from triage_node.model.assessment import Finding
from triage_node.model.file import load_model
from triage_node.model.model import Model
from triage_node.words.encoder import Encoding


@contextmanager
def peer_serving(model: Path, workers: int, pacs_port: int) -> Iterator[int]:
    """Its port, once it listens."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="triage-benchmark-") as folder:
        arguments = map(str, (model, folder, workers, port, pacs_port))
        command = [sys.executable, "-m", __name__, *arguments]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            if not process.stdout.readline():
                raise SystemExit("the plain node did not start")
            yield port


def plain_image(pixels: np.ndarray) -> np.ndarray:
    """For a square film."""
    small = cv2.resize(pixels, (1024, 1024), interpolation=cv2.INTER_AREA)
    low, high = np.percentile(small[::4, ::4], [0.5, 99.5]).astype(np.float32)
    return ((small - low) / (high - low)).clip(0, 1)


def _serve(model: str, folder: str, workers: str, port: str, pacs_port: str) -> None:
    """Until its input closes."""

    def on_store(event: evt.Event) -> int:
        path = Path(folder, event.request.AffectedSOPInstanceUID)
        path.write_bytes(event.encoded_dataset())
        pool.apply_async(_examine, (path, model, int(pacs_port)), error_callback=print_exception)
        return 0

    with multiprocessing.get_context("spawn").Pool(int(workers), _loaded, (model,)) as pool:
        ae = AE()
        ae.add_supported_context(ComputedRadiographyImageStorage)
        handlers = [(evt.EVT_C_STORE, on_store)]
        ae.start_server((LOOPBACK, int(port)), block=False, evt_handlers=handlers)
        print("listening", flush=True)
        sys.stdin.read()


@cache
def _loaded(path: str) -> tuple[Model, PeerEncoder]:
    cv2.setNumThreads(1)  # each worker has a core
    threadpool_limits(1)
    model = load_model(path)
    return model, PeerEncoder(model.encoder.dictionaries)


def _examine(path: Path, model_file: str, pacs_port: int) -> None:
    model, encoder = _loaded(model_file)
    film = dcmread(path)
    encoding = Encoding(encoder.encode(plain_image(film.pixel_array)), np.empty(0, np.float32))
    model.categories.predict(encoding)
    report = _report(film, model.findings.score(encoding))

    ae = AE()
    ae.add_requested_context(ComprehensiveSRStorage, report.file_meta.TransferSyntaxUID)
    association = ae.associate(LOOPBACK, pacs_port)
    association.send_c_store(report)
    association.release()


def _report(film: Dataset, findings: dict[str, Finding]) -> Dataset:
    source = hd.sr.SourceImageForMeasurementGroup.from_source_image(film)
    groups = [
        hd.sr.MeasurementsAndQualitativeEvaluations(
            hd.sr.TrackingIdentifier(hd.UID(), name),
            source_images=[source],
            measurements=[
                hd.sr.Measurement(codes.DCM.Probability, finding.score, codes.UCUM.NoUnits),
                hd.sr.Measurement(codes.DCM.ThresholdValue, finding.threshold, codes.UCUM.NoUnits),
            ],
        )
        for name, finding in findings.items()
    ]
    device = hd.sr.DeviceObserverIdentifyingAttributes(hd.UID())
    context = hd.sr.ObservationContext(
        observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)
    )
    procedure = hd.sr.CodedConcept("399208008", "SCT", "Plain chest X-ray")
    content = hd.sr.MeasurementReport(context, procedure, imaging_measurements=groups)
    return hd.sr.ComprehensiveSR([film], content, hd.UID(), 1, hd.UID(), 1, manufacturer="peer")


if __name__ == "__main__":
    _serve(*sys.argv[1:])
