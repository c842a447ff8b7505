"""A site's settings, with one module for each topic. `loading` gathers their values."""

from typing import Self

from pydantic import model_validator

from triage_node.settings.access import Access
from triage_node.settings.hl7 import Hl7
from triage_node.settings.orthanc import Orthanc
from triage_node.settings.reports import Reports
from triage_node.settings.storage import Storage
from triage_node.settings.web import Web
from triage_node.settings.work import Work
from triage_node.settings.worklist import Worklist


class Settings(Access, Reports, Hl7, Orthanc, Worklist, Web, Storage, Work):
    """All of them, as one flat table."""

    @model_validator(mode="after")
    def _pictures_go_to_a_pacs(self) -> Self:
        if strays := set(self.pictures) - {pacs.ae_title for pacs in self.pacs}:
            raise ValueError(f"pictures names {min(strays)!r}, which is no AE title in pacs")
        return self
