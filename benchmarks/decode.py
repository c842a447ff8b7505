"""A 3000 px film in each transfer syntax, from its file to the working image, beside pydicom."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from PIL import Image
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate, get_frame

from benchmarks.dicom_films import write_films
from benchmarks.peer_node import plain_image
from benchmarks.site import dcmtk
from benchmarks.timing import Result, race
from triage_node import read_image
from triage_node.imaging import TRANSFER_SYNTAXES

_BY_DCMTK = {
    uid.ExplicitVRLittleEndian: "dcmconv +te",
    uid.ImplicitVRLittleEndian: "dcmconv +ti",
    uid.DeflatedExplicitVRLittleEndian: "dcmconv +td",
    uid.ExplicitVRBigEndian: "dcmconv +tb",
    uid.RLELossless: "dcmcrle",
    uid.JPEGLosslessSV1: "dcmcjpeg +e1",
    uid.JPEGLossless: "dcmcjpeg +el",
    uid.JPEGExtended12Bit: "dcmcjpeg +ee",
    uid.JPEGBaseline8Bit: "dcmcjpeg +eb",
    uid.JPEGLSLossless: "dcmcjpls +el",
    uid.JPEGLSNearLossless: "dcmcjpls +en",
}
_JPEG_2000 = partial(imagecodecs.jpeg2k_encode, codecformat="j2k")
_BY_IMAGECODECS = {
    uid.JPEG2000Lossless: _JPEG_2000,
    uid.JPEG2000: partial(_JPEG_2000, level=80, reversible=False),
    uid.HTJ2KLossless: partial(imagecodecs.htj2k_encode, reversible=True),
    uid.HTJ2KLosslessRPCL: partial(imagecodecs.htj2k_encode, reversible=True),
    uid.HTJ2K: partial(imagecodecs.htj2k_encode, level=0.0002, reversible=False),
}


def run() -> Iterator[Result]:
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory(prefix="triage-benchmark-") as folder:
        (film,) = write_films(Path(folder), 1, side=3000)
        for syntax in TRANSFER_SYNTAXES:
            path, (decoder, peer) = converted(film, syntax), _peer_for(syntax)
            for read, plain in ((read_image, read_image), (peer, _through_pydicom)):
                if np.abs(read(path) - plain(film)).mean() > 0.01:
                    raise SystemExit(f"{read.__name__} gives another picture in {syntax.name}")
            name = "decode" if syntax == TRANSFER_SYNTAXES[0] else f"decode/{syntax.keyword}"
            note = f"{path.stat().st_size / 1e6:.1f} MB, beside {decoder}"
            yield Result(name, *race(read_image, peer, [path]), note)


def converted(film: Path, syntax: uid.UID) -> Path:
    """A copy in this transfer syntax, beside the film."""
    copy = film.with_suffix(f".{syntax.keyword}")
    if syntax in _BY_DCMTK:
        program, *options = _BY_DCMTK[syntax].split()
        subprocess.run([dcmtk(program), *options, film, copy], check=True)
        return copy
    dataset = dcmread(film)
    dataset.PixelData = encapsulate([_BY_IMAGECODECS[syntax](dataset.pixel_array)])
    dataset["PixelData"].VR = "OB"
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(copy)
    return copy


def _peer_for(syntax: uid.UID) -> tuple[str, Callable[[Path], np.ndarray]]:
    """For some syntaxes, pydicom needs plug-ins that are not among the project's dependencies."""
    if syntax in (uid.JPEGLosslessSV1, uid.JPEGLossless, uid.JPEGExtended12Bit):
        return "dcmdjpeg", _through_dcmtk
    if syntax.keyword.startswith("HTJ2K"):
        return "Pillow", _through_pillow
    return "pydicom", _through_pydicom


def _through_pydicom(path: Path) -> np.ndarray:
    return plain_image(dcmread(path).pixel_array)


def _through_pillow(path: Path) -> np.ndarray:
    stream = get_frame(dcmread(path).PixelData, 0)
    return plain_image(np.asarray(Image.open(BytesIO(stream))))


def _through_dcmtk(path: Path) -> np.ndarray:
    plain = path.with_suffix(".plain")
    subprocess.run([dcmtk("dcmdjpeg"), path, plain], check=True)
    return _through_pydicom(plain)
