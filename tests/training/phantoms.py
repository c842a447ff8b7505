"""Made-up films, with findings and categories that are easy to learn."""

import csv

import cv2
import numpy as np

RECIPE = """
scales = [64, 32]
[words]
words = 40
noise_floor = 0.02
[findings]
residual_weight = 0.3
"""


def phantom(random, category="chest_frontal", effusion=None, nodule=False):
    """A bright body with two dark lungs. An effusion fills the base of the patient's one side."""
    image = np.tile(np.linspace(110, 220, 96)[:, None], 96)
    x, y = random.integers(-2, 3, 2).tolist()
    if category == "chest_frontal":
        for centre in (28, 68):
            cv2.ellipse(image, (centre + x, 42 + y), (14, 28), 0, 0, 360, 40, -1)
        if effusion:
            left = 52 if effusion == "left" else 12
            cv2.rectangle(image, (left + x, 52 + y), (left + 32 + x, 72 + y), 190, -1)
        if nodule:
            cv2.circle(image, (28 + x, 30 + y), 6, 200, -1)
    else:
        for centre in (20, 48, 76):
            cv2.line(image, (centre + x, 4), (centre - x, 92), 250 if category == "hand" else 20, 7)
    return (cv2.blur(image, (3, 3)) + random.normal(0, 6, image.shape)).clip(0, 255).astype("u1")


def write_archive(folder, chests=72, others=12, seed=0):
    """Films and their labels file, in which each two chests are of one patient."""
    random = np.random.default_rng(seed)
    rows = []
    for n in range(chests):
        side, nodule = [None, "left", None, "right"][n % 4], n % 3 == 0
        labels = [int(bool(side)), int(side == "left"), int(side == "right"), int(nodule)]
        rows.append([f"chest{n}.png", f"p{n // 2}", "", *labels])
        cv2.imwrite(str(folder / rows[-1][0]), phantom(random, effusion=side, nodule=nodule))
    for n in range(2 * others):
        category = ["hand", "leg"][n % 2]
        rows.append([f"{category}{n}.png", "", category, "", "", "", ""])
        cv2.imwrite(str(folder / rows[-1][0]), phantom(random, category))
    header = [
        "file",
        "patient",
        "category",
        "effusion",
        "effusion_left",
        "effusion_right",
        "nodule",
    ]
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    (folder / "recipe.toml").write_text(RECIPE)
    return folder / "labels.csv"
