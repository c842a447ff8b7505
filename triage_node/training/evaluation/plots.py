"""The report's pictures, each as PNG."""

import io
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from triage_node.training.evaluation.figures import FindingFigures, Outcomes
from triage_node.training.evaluation.predictions import Prediction
from triage_node.training.evaluation.room import LONG_MAX_WAIT, Order, Room
from triage_node.words.dictionary import Dictionary
from triage_node.words.kernels import Floats
from triage_node.words.scale import Descriptor

_BLUE, _ORANGE, _GREY = "#1f5fa8", "#d9730d", "#9aa3ad"
_TILES = 18

Panel = Callable[[Axes], None]


def roc_plot(
    findings: Mapping[str, FindingFigures],
    predictions: Sequence[Prediction],
    others: Sequence[Prediction] = (),
) -> bytes:
    def panel(name: str, axes: Axes) -> None:
        figures = findings[name]
        for films, colour, label in [(others, _GREY, "the other"), (predictions, _BLUE, "scores")]:
            outcomes = Outcomes.of(name, films)
            if not outcomes.declined.all():
                curve = roc_curve(outcomes.present, outcomes.scores, sample_weight=outcomes.weights)
                axes.plot(*curve[:2], c=colour, label=label)
        if figures.sweep:
            points = np.transpose(sorted(figures.sweep.points))
            axes.plot(*points, ".--", c=_ORANGE, lw=1, label="cost sweep")
        if figures.sensitivity is not None and figures.specificity is not None:
            axes.plot(1 - figures.specificity, figures.sensitivity, "ko", label="operating point")
        _square(axes, 1, "1 - specificity", "sensitivity")
        axes.legend(loc="lower right", frameon=False, fontsize=8)

    return _sheet({f"{n}, AUC {f.auc:.3f}": partial(panel, n) for n, f in findings.items()})


def reliability_plot(names: Sequence[str], predictions: Sequence[Prediction]) -> bytes:
    """Of the assessed films, in bins of equal count."""

    def panel(name: str, axes: Axes) -> None:
        outcomes = Outcomes.of(name, predictions)
        films = np.flatnonzero(~outcomes.declined)
        films, top = films[np.argsort(outcomes.scores[films])], 1.0
        if len(films) > 1:
            bins = np.array_split(films, np.clip(len(films) // 30, 2, 10))
            said, seen = (
                [np.average(values[each], weights=outcomes.weights[each]) for each in bins]
                for values in (outcomes.scores, outcomes.present)
            )
            axes.plot(said, seen, "o-", c=_BLUE)
            top = min(1.0, 1.1 * max(*seen, *said, 0.01))
        _square(axes, top, "mean score", "share with the finding")

    return _sheet({name: partial(panel, name) for name in names})


def waits_plot(room: Room) -> bytes:
    colours = dict(zip(Order, (_GREY, _BLUE, _BLUE, _ORANGE, "black"), strict=True))
    styles = dict(zip(Order, ("-", "-", "-.", "--", ":"), strict=True))
    times = np.linspace(0, 1.25 * LONG_MAX_WAIT, 301)

    def panel(urgent: bool, axes: Axes) -> None:
        for order, waits in room.waits.items():
            chosen = np.sort(waits[room.is_urgent == urgent])
            longer = 1 - np.searchsorted(chosen, times, side="right") / len(chosen)
            label = f"{order}: mean {room.mean_wait(order, urgent=urgent):.1f}"
            axes.plot(times, 100 * longer, styles[order], c=colours[order], label=label)
        axes.set(xlabel="wait, in mean reading times", ylabel="films that wait longer")
        axes.set(yscale="log", ylim=(0.1, 600), xlim=(0, times[-1]))
        axes.set_yticks([0.1, 1, 10, 100], ["0.1%", "1%", "10%", "100%"])
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="upper right", frameon=False, fontsize=8)

    panels = {"Urgent films": partial(panel, True), "Other films": partial(panel, False)}
    return _sheet(panels, columns=2)


def dictionary_plot(dictionaries: Sequence[Dictionary]) -> bytes:
    def panel(dictionary: Dictionary, axes: Axes) -> None:
        axes.imshow(mosaic(dictionary), cmap="gray", vmin=-1, vmax=1, interpolation="nearest")
        axes.set_axis_off()

    titles = [
        f"{n}: {d.scale.size} px, {d.scale.words:,} words" for n, d in enumerate(dictionaries, 1)
    ]
    panels = [partial(panel, dictionary) for dictionary in dictionaries]
    return _sheet(dict(zip(titles, panels, strict=True)), columns=2)


def mosaic(dictionary: Dictionary) -> Floats:
    """Words drawn as patches, in -1..1, and laid out as they lie on the film. Gaps are NaN."""
    scale, projection = dictionary.scale, dictionary.projection
    appearance = dictionary.words[:, : scale.components] + projection.offsets
    descriptors = appearance @ np.linalg.pinv(projection.axes)
    if scale.descriptor == Descriptor.SIFT:  # 4 × 4 cells, each summed over its 8 directions
        descriptors = descriptors.reshape(-1, 16, 8).sum(axis=2)
    descriptors -= descriptors.mean(axis=1, keepdims=True)
    side, count = round(descriptors.shape[1] ** 0.5), min(_TILES, int(scale.words**0.5))
    patches = descriptors.reshape(-1, side, side) / (np.quantile(abs(descriptors), 0.99) or 1)

    down, across = dictionary.words[:, -2:].T
    chosen = np.argsort(down)[np.linspace(0, scale.words - 1, count**2).astype(int)]
    rows = [row[np.argsort(across[row])] for row in chosen.reshape(count, count)]
    framed = np.pad(patches.clip(-1, 1), ((0, 0), (0, 1), (0, 1)), constant_values=np.nan)
    return np.vstack([np.hstack(framed[row]) for row in rows])


def _square(axes: Axes, top: float, x: str, y: str) -> None:
    limits = (-0.02 * top, 1.02 * top)
    axes.plot([0, top], [0, top], ":", c=_GREY, lw=1)
    axes.set(xlim=limits, ylim=limits, xlabel=x, ylabel=y, aspect="equal")
    axes.spines[["top", "right"]].set_visible(False)


def _sheet(panels: Mapping[str, Panel], columns: int = 3) -> bytes:
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(10, 10.8 / columns * rows), layout="constrained")
    for place, (title, draw) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.set_title(title, fontsize=10, parse_math=False)
        draw(axes)
    figure.savefig(picture := io.BytesIO(), format="png", dpi=150)
    return picture.getvalue()
