"""A real chest radiograph, small enough to store in many ways quickly."""

from functools import cache

import cv2
import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmread, uid
from pydicom.data import get_testdata_file
from pydicom.dataelem import RawDataElement
from pydicom.encaps import encapsulate
from pydicom.tag import Tag


@cache
def chest(rows=488, columns=460):
    """Twelve bits, bone bright, and clear of both ends of the range."""
    stored = dcmread(get_testdata_file("RG1_UNCR.dcm", download=False)).pixel_array
    small = cv2.resize(stored, (columns, rows), interpolation=cv2.INTER_AREA)
    pixels = cv2.normalize(~small, None, 200, 3800, cv2.NORM_MINMAX)
    pixels.flags.writeable = False
    return pixels


def film(pixels=None, **attributes):
    """A CR image of these pixels. An attribute given as None is left out."""
    pixels = chest() if pixels is None else pixels
    bits = 12 if pixels.itemsize == 2 else 8 * pixels.itemsize
    attributes = {
        "SOPClassUID": uid.ComputedRadiographyImageStorage,
        "SOPInstanceUID": uid.generate_uid(),
        "SeriesInstanceUID": uid.generate_uid(),
        "StudyInstanceUID": uid.generate_uid(),
        "Modality": "CR",
        "BodyPartExamined": "CHEST",
        "PatientName": "Test^Film",
        "PatientID": "P1",
        "StudyDate": "20240301",
        "Rows": pixels.shape[0],
        "Columns": pixels.shape[1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 8 * pixels.itemsize,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
        "PixelData": np.ascontiguousarray(pixels).tobytes(),
    } | attributes
    dataset = Dataset()
    dataset.update({key: value for key, value in attributes.items() if value is not None})
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def compressed(dataset, syntax, stream):
    """The data set, with `stream` in place of its pixels."""
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = encapsulate([bytes(stream)], fragments_per_frame=2)
    dataset["PixelData"].VR = "OB"
    return dataset


def with_bytes(dataset, **values):
    """Values as a careless sender wrote them."""
    for keyword, value in values.items():
        value += b" " * (len(value) % 2)
        dataset[keyword] = RawDataElement(Tag(keyword), "UN", len(value), value, 0, False, True)
    return dataset


def save(dataset, path):
    dataset.save_as(path, enforce_file_format=True)
    return path
