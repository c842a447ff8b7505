"""All that is kept of a film's pixels."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from triage_node.imaging import Film, Frame, to_jpeg
from triage_node.imaging.working import SIDE
from triage_node.model.assessment import Assessment
from triage_node.model.model import Model


@dataclass(frozen=True)
class Reading:
    """`pixel_digest` names the working image, and `reduced` is that image as a JPEG."""

    assessment: Assessment
    pixel_digest: str
    reduced: bytes
    frame: Frame

    @classmethod
    def of(cls, film: Film, model: Model) -> Self:
        digest = hashlib.sha256(np.ascontiguousarray(film.image).data).hexdigest()
        return cls(model.assess_film(film), digest, to_jpeg(film.image, SIDE), film.frame)
