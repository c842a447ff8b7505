"""The ways in which an image can lie."""

from dataclasses import dataclass

import numpy as np

from triage_node.imaging import Image


@dataclass(frozen=True)
class Pose:
    quarter_turns: int = 0
    inverted: bool = False
    mirrored: bool = False

    def of(self, image: Image) -> Image:
        image = np.rot90(image[:, ::-1] if self.mirrored else image, self.quarter_turns)
        return np.ascontiguousarray(1 - image if self.inverted else image)


#: The wrong poses that pixels alone can show. A mirror image could be a real patient.
WRONG_POSES = [Pose(turns, inverted) for turns in range(4) for inverted in (True, False)]
WRONG_POSES.remove(Pose())
