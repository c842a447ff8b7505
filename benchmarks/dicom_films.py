"""Real chests as DICOM files, each of a new patient, for a benchmark to send."""

from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ComputedRadiographyImageStorage, generate_uid

from benchmarks.films import chests
from triage_node import read_image

#: The sides of square 16-bit films of 15 MB and of 2 MB.
LARGE, SMALL = 2750, 1024

_PICTURES = 8
_WHITE = 4095
_NOISE = 6  # grey levels; an enlarged picture has none of a detector's own


def write_films(folder: Path, count: int, side: int = LARGE) -> list[Path]:
    """Uncompressed files with their own UIDs. A few pictures take turns in them."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number:05}.dcm" for number in range(count)]
    for path, pixels in zip(paths, islice(cycle(_pictures(side)), count), strict=True):
        _film(pixels, path.stem).save_as(path, enforce_file_format=True)
    return paths


def _pictures(side: int) -> Iterator[np.ndarray]:
    random = np.random.default_rng(0)
    for path in chests(_PICTURES):
        image = cv2.resize(read_image(path), (side, side), interpolation=cv2.INTER_CUBIC)
        noisy = _WHITE * image + _NOISE * random.standard_normal(image.shape, np.float32)
        yield np.rint(noisy).clip(0, _WHITE).astype(np.uint16)


def _film(pixels: np.ndarray, number: str) -> Dataset:
    film = Dataset()
    film.file_meta = FileMetaDataset()
    film.set_pixel_data(pixels, "MONOCHROME2", bits_stored=12)
    film.SpecificCharacterSet = "ISO_IR 100"
    film.SOPClassUID = ComputedRadiographyImageStorage
    film.StudyInstanceUID, film.SeriesInstanceUID = generate_uid(), generate_uid()
    film.PatientName, film.PatientID = f"Benchmark^{number}", film.StudyInstanceUID[-16:]
    film.PatientBirthDate, film.PatientSex = "19600101", "O"
    film.AccessionNumber = film.SeriesInstanceUID[-16:]
    film.StudyID, film.SeriesNumber, film.InstanceNumber = number, 1, 1
    film.StudyDate = film.StudyTime = film.ReferringPhysicianName = ""
    film.Modality, film.BodyPartExamined, film.ViewPosition = "CR", "CHEST", "PA"
    film.StudyDescription = film.SeriesDescription = "Chest PA"
    film.ImageType = ["ORIGINAL", "PRIMARY"]
    film.ImagerPixelSpacing = [round(400 / side, 3) for side in pixels.shape]
    film.WindowCenter, film.WindowWidth = (_WHITE + 1) // 2, _WHITE + 1
    return film
