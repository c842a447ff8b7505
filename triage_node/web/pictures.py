"""Pictures of a film, made on demand from its reduced copy."""

import threading
from functools import lru_cache

import cv2
import numpy as np

from triage_node.imaging import Image, UnreadableFilmError, from_jpeg, to_jpeg
from triage_node.imaging.working import SIDE
from triage_node.model.model import Model
from triage_node.store.folder import DataFolder
from triage_node.web.refusals import NotFoundError

_LOST = "The node has no picture of this film"


class Pictures:
    def __init__(self, folder: DataFolder, model: Model) -> None:
        self._folder, self._model = folder, model
        self._one_at_a_time = threading.Lock()  # readers must leave the workers their cores
        self._upright = lru_cache(32)(self._put_upright)  # about 200 kB each
        self._evidence = lru_cache(8)(lambda digest: model.evidence(self._image(digest)))  # 4 MB

    @property
    def evidence_model(self) -> str | None:
        findings = self._model.findings
        return self._model.identity if findings and findings.usual is not None else None

    def exist(self, digest: str) -> bool:
        return self._folder.reduced(digest).exists()

    def thumbnail(self, digest: str) -> bytes:
        """A JPEG of 256 px, which the decoder gives without making the whole picture."""
        content = np.frombuffer(self._reduced(digest), np.uint8)
        small = cv2.imdecode(content, cv2.IMREAD_REDUCED_GRAYSCALE_4) if content.size else None
        if small is None:
            raise NotFoundError(_LOST)
        return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()

    def film(self, digest: str) -> bytes:
        """A JPEG of the film as the model turned it, so that evidence and regions fit it."""
        with self._one_at_a_time:
            return self._upright(digest)

    def evidence(self, digest: str, finding: str) -> bytes:
        """A PNG of the same, with a caption below."""
        with self._one_at_a_time:
            evidence = self._evidence(digest)
            return evidence.png(finding, f"{finding}: evidence of model {self._model.identity}")

    def _put_upright(self, digest: str) -> bytes:
        image = self._image(digest)
        upright = self._model.recognise(image).image
        return self._reduced(digest) if upright is image else to_jpeg(upright, SIDE)

    def _image(self, digest: str) -> Image:
        try:
            return from_jpeg(self._reduced(digest))
        except UnreadableFilmError:
            raise NotFoundError(_LOST) from None

    def _reduced(self, digest: str) -> bytes:
        try:
            return self._folder.reduced(digest).read_bytes()
        except FileNotFoundError:
            raise NotFoundError(_LOST) from None
