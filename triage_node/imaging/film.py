"""Reading a film."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydicom import Dataset, config
from pydicom.uid import UID

from triage_node.imaging import codecs
from triage_node.imaging.borders import without_borders
from triage_node.imaging.errors import unreadable_if_raises
from triage_node.imaging.files import Format, format_of
from triage_node.imaging.frame import Frame, Part
from triage_node.imaging.geometry import pixel_aspect, upright, visible_part
from triage_node.imaging.greyscale import brightness
from triage_node.imaging.header import age_years, read_dicom, term
from triage_node.imaging.stored import read_stored
from triage_node.imaging.window import without_outliers
from triage_node.imaging.working import Image, luminance, working_image


@dataclass(frozen=True, eq=False)
class Film:
    """A working image, with what its header says that bears on whether to assess it.

    A film `for_processing` holds a detector's raw values, not the picture that a reader sees.
    `header` is a DICOM file's, without its pixels.
    """

    image: Image = field(repr=False)
    age_years: float | None = None
    for_processing: bool = False
    frame: Frame = field(default_factory=Frame)
    header: Dataset = field(default_factory=Dataset, repr=False)


def read_film(path: str | Path) -> Film:
    """Read a DICOM, PNG or JPEG file, or raise `UnreadableFilmError` with the reason."""
    path = Path(path)
    with unreadable_if_raises("the file is malformed"):
        if format_of(path) is Format.DICOM:
            return _film_of(read_dicom(path, pixels=True))
        part = without_borders(Part(luminance(codecs.decode(path.read_bytes()))))
        return Film(working_image(part.pixels), frame=part.frame)


def read_image(path: str | Path) -> Image:
    """The working image of a DICOM, PNG or JPEG file."""
    return read_film(path).image


def _film_of(dataset: Dataset) -> Film:
    stored = read_stored(dataset)
    pixels, negative = brightness(stored, dataset)
    part = visible_part(pixels, stored, dataset, negative=negative)
    part = without_borders(Part(without_outliers(part.pixels, stored, dataset), part.frame))
    image = working_image(part.pixels, negative=negative, pixel_aspect=pixel_aspect(dataset))
    part = upright(Part(image, part.frame), dataset)
    image = np.ascontiguousarray(part.pixels)
    del dataset.PixelData
    return Film(image, age_years(dataset), _is_for_processing(dataset), part.frame, dataset)


def _is_for_processing(header: Dataset) -> bool:
    intent = term(header, "PresentationIntentType")
    sop_class = UID(term(header, "SOPClassUID"), validation_mode=config.IGNORE)
    return intent == "FOR PROCESSING" or sop_class.name.endswith("For Processing")
