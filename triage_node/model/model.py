"""The model: from a working image to its assessment."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from triage_node.errors import TriageError
from triage_node.imaging import Film, Image
from triage_node.imaging.working import SIDE, working_image
from triage_node.model.assessment import CHEST_FRONTAL, UNKNOWN, Assessment
from triage_node.model.categories import MISPOSED, Categories, objection
from triage_node.model.evidence import Evidence, spread_over_pixels, word_parts
from triage_node.model.findings import Findings
from triage_node.model.pose import WRONG_POSES, Pose
from triage_node.model.priority import URGENT, prioritise
from triage_node.model.sides import SideFinder, sure_side
from triage_node.words.encoder import Encoder, Encoding
from triage_node.words.kernels import Floats

ADULT_AGE = 18
#: Seven tries give another body part seven chances to pass for a chest, so each is held to more.
_POSED_MARGIN = 0.5


@dataclass(frozen=True, eq=False)
class Sighting:
    """An image the right way up, with its encoding and its category."""

    image: Image
    encoding: Encoding
    category: str


@dataclass(frozen=True, eq=False)
class Model:
    """Without `categories` every film is scored. `identity` is given by the model's file."""

    encoder: Encoder
    categories: Categories | None
    findings: Findings | None
    sides: dict[str, SideFinder] = field(default_factory=dict)
    identity: str = "unsaved"
    urgent: tuple[str, ...] = URGENT

    def encode(self, image: Image) -> Floats:
        """The image's histogram of visual words: (bins,), with the sum 1."""
        return self.encoder.encode(image).histogram

    def assess(self, image: Image) -> Assessment:
        """Assess a working image, as `read_image` gives it."""
        return self.judge(self.recognise(image))

    def assess_film(self, film: Film) -> Assessment:
        """As `assess`, but declines what only a header can show: a child, or raw pixels."""
        sighting = self.recognise(film.image)
        if reason := header_objection(film):
            return Assessment.declined(reason, sighting.category, sighting.encoding.histogram)
        return self.judge(sighting)

    def recognise(self, image: Image) -> Sighting:
        """Find the image's category, and put a turned or inverted chest right."""
        sighting = self._look(image)
        if sighting.category != MISPOSED:
            return sighting
        tries = (self._look(pose.of(image), _POSED_MARGIN) for pose in WRONG_POSES)
        upright = [each for each in tries if each.category == CHEST_FRONTAL]
        return upright[0] if len(upright) == 1 else replace(sighting, category=UNKNOWN)

    def judge(self, sighting: Sighting) -> Assessment:
        encoding, category = sighting.encoding, sighting.category
        if reason := objection(category):
            return Assessment.declined(reason, category, encoding.histogram)
        if not self.findings:
            return Assessment.declined("the model knows no findings", category, encoding.histogram)
        findings = self.findings.score(encoding)
        flagged = [name for name in self.sides if findings[name].flagged]
        for name, left in self.lefts(sighting, flagged).items():
            findings[name] = replace(findings[name], side=sure_side(left))
        scores = {name: finding.score for name, finding in findings.items()}
        priority, urgency = prioritise(scores, self.findings.calibrations, self.urgent)
        return Assessment(category, priority, urgency, findings, histogram=encoding.histogram)

    def lefts(self, sighting: Sighting, names: Collection[str]) -> dict[str, float]:
        """The probability that each of these findings, if on one side, is on the patient's left."""
        if not names:
            return {}
        mirrored = self.encoder.encode(Pose(mirrored=True).of(sighting.image))
        return {name: self.sides[name].left(sighting.encoding, mirrored) for name in names}

    def evidence(self, image: Image) -> Evidence:
        """Where on the image each finding's score was raised."""
        if not self.findings or self.findings.usual is None:
            raise TriageError("only a model that has findings and an additive kernel has evidence")
        sighting = self.recognise(image)
        parts = word_parts(self.findings.machine, self.encoder, sighting.encoding)
        maps = spread_over_pixels(
            parts - self.findings.usual, self.encoder, sighting.encoding, sighting.image.shape
        )
        return Evidence(sighting.image, dict(zip(self.finding_names, maps, strict=True)))

    @property
    def finding_names(self) -> list[str]:
        return list(self.findings.calibrations) if self.findings else []

    def with_urgent(self, names: Iterable[str]) -> Self:
        """The same model, with a site's own list of the findings that raise a film."""
        urgent = tuple(names)
        if unknown := [name for name in urgent if name not in self.finding_names]:
            raise TriageError(
                f"the model has no finding called {unknown[0]}; "
                f"choose the urgent ones from {', '.join(self.finding_names)}"
            )
        return replace(self, urgent=urgent)

    def warm_up(self) -> None:
        """Load the compiled kernels, so that the first film is as quick as the rest."""
        working_image(np.tri(SIDE + 1, 64, dtype=np.float32))
        self.assess(np.eye(64, dtype=np.float32))

    def _look(self, image: Image, margin: float = 0) -> Sighting:
        encoding = self.encoder.encode(image)
        if not encoding.histogram.any():
            return Sighting(image, encoding, UNKNOWN)
        category = self.categories.predict(encoding, margin) if self.categories else CHEST_FRONTAL
        return Sighting(image, encoding, category)


def header_objection(film: Film) -> str | None:
    """Why a film is not scored, whatever its pixels show."""
    if film.for_processing:
        return "the image is raw (For Processing), not the one that readers see"
    if film.age_years is not None and film.age_years < ADULT_AGE:
        return f"the patient is under {ADULT_AGE}, and the model is for adults"
    return None
