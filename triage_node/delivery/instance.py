"""What all the DICOM instances that the node makes have in common."""

import uuid
from importlib.metadata import version

from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian

from triage_node.delivery.content import dataset
from triage_node.link import IMPLEMENTATION_UID

PRODUCT = "triage-node"
VERSION = version(PRODUCT)
SERIES_NUMBER = 9001  # after the films, in a viewer's list


def as_file(instance: Dataset) -> Dataset:
    """The instance, given what a Part 10 file has before its data set."""
    instance.preamble = bytes(128)
    instance.file_meta = FileMetaDataset(
        dataset(
            FileMetaInformationGroupLength=0,  # pydicom counts it when it writes
            FileMetaInformationVersion=b"\x00\x01",
            MediaStorageSOPClassUID=instance.SOPClassUID,
            MediaStorageSOPInstanceUID=instance.SOPInstanceUID,
            TransferSyntaxUID=ExplicitVRLittleEndian,
            ImplementationClassUID=IMPLEMENTATION_UID,
        )
    )
    return instance


def derived_uid(source: str, purpose: str) -> str:
    """The same UID whenever a report is built again (PS3.5 B.2)."""
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, f'{source} {purpose}').int}"
