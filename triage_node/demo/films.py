"""The demo's films. They are copies in memory, dated today, each with a name to print."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import numpy as np
import typer
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import SecondaryCaptureImageStorage, generate_uid

from triage_node.errors import TriageError
from triage_node.imaging import Image, UnreadableFilmError, find_films, read_image
from triage_node.imaging.files import Format, format_of
from triage_node.imaging.header import read_dicom


@dataclass(frozen=True)
class DemoFilm:
    name: str
    dataset: Dataset


def sample_films() -> Iterator[DemoFilm]:
    """pydicom-data has one chest. Crops of it stand in for an archive, and say so."""
    try:
        folder = Path(str(distribution("pydicom-data").locate_file("data_store/data")))
    except PackageNotFoundError:
        raise TriageError(
            "the demo's sample films need the extra triage-node[demo]; or name your own films"
        ) from None
    chest = folder / "RG1_UNCR.dcm"
    yield DemoFilm("A real chest film (pydicom-data RG1)", _copy(chest))
    yield DemoFilm("A real leg film (pydicom-data RG3)", _copy(folder / "RG3_UNCR.dcm"))
    image = read_image(chest)
    for percent in (2, 4, 6):
        rows, columns = (side * percent // 200 for side in image.shape)
        crop = _capture(image[rows:-rows, columns:-columns], f"CROP-{percent}")
        crop.ImageType = ["DERIVED", "SECONDARY"]
        crop.PatientName = f"DERIVED^Chest cropped by {percent}%"
        yield DemoFilm(f"Derived: the same chest cropped by {percent}%, not another patient", crop)
    broken = _capture(image, "BROKEN")
    broken.PatientName, broken.BodyPartExamined = "DERIVED^Chest cut short", "CHEST"
    broken.PixelData = broken.PixelData[:1000]
    yield DemoFilm("Derived: the same chest with its pixels cut short", broken)


def own_films(paths: Sequence[Path]) -> Iterator[DemoFilm]:
    for number, path in enumerate(find_films(paths), start=1):
        try:
            is_dicom = format_of(path) is Format.DICOM
            dataset = _copy(path) if is_dicom else _capture(read_image(path), f"FILE-{number}")
        except UnreadableFilmError as error:
            typer.echo(f"{path}: {error}", err=True)
        else:
            yield DemoFilm(str(path), dataset)


def _copy(path: Path) -> Dataset:
    return _dated_today(read_dicom(path, pixels=True))


def _capture(image: Image, patient_id: str) -> Dataset:
    film = Dataset()
    film.file_meta = FileMetaDataset()
    film.set_pixel_data(np.rint(image * 4095).astype(np.uint16), "MONOCHROME2", bits_stored=12)
    film.Modality = "OT"
    film.PatientID, film.AccessionNumber = patient_id, f"DEMO-{patient_id}"[:16]
    return _dated_today(film)


def _dated_today(film: Dataset) -> Dataset:
    now = datetime.now()
    film.StudyDate = film.ContentDate = f"{now:%Y%m%d}"
    film.StudyTime = film.ContentTime = f"{now:%H%M%S}"  # the latest date decides what is a prior
    film.SOPClassUID = film.get("SOPClassUID") or SecondaryCaptureImageStorage
    # Each is a study of its own, so that no film counts as a copy or a correction of another.
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        setattr(film, keyword, generate_uid(prefix=None))
    return film
