"""The model file: a NumPy archive of plain arrays, and a JSON text that says how they fit.

Nothing in it is code, and only the types listed here are ever built from it.
"""

import hashlib
import io
import json
import zipfile
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from triage_node.errors import TriageError
from triage_node.model.categories import Categories, Duels, Neighbours
from triage_node.model.findings import Calibration, Findings, Sigmoid
from triage_node.model.machine import Machine, SupportVectors, Tables
from triage_node.model.model import Model
from triage_node.model.sides import SideFinder
from triage_node.words.dictionary import Dictionary
from triage_node.words.encoder import Encoder
from triage_node.words.points import Projection
from triage_node.words.scale import Scale

FORMAT = 1
BUNDLED = Path(__file__).with_name("bundled.npz")
_MAX_BYTES = 2 << 30

#: These names, and those of the types' fields, are the format.
_TYPES: dict[str, Any] = {
    "model": Model,
    "encoder": Encoder,
    "dictionary": Dictionary,
    "projection": Projection,
    "scale": Scale,
    "categories": Categories,
    "duels": Duels,
    "neighbours": Neighbours,
    "findings": Findings,
    "calibration": Calibration,
    "sigmoid": Sigmoid,
    "side_finder": SideFinder,
    "machine": Machine,
    "tables": Tables,
    "support_vectors": SupportVectors,
}
_NAMES = {kind: name for name, kind in _TYPES.items()}


def save_model(model: Model, path: Path) -> None:
    """The same model always gives the same bytes. A failed save leaves the old file whole."""
    arrays: dict[str, Any] = {}

    def plain(part: Any) -> dict[str, Any]:
        if isinstance(part, np.ndarray):
            arrays[name := f"array{len(arrays)}"] = part
            return {"@": "array", "name": name}
        names = Scale.model_fields if isinstance(part, Scale) else [f.name for f in fields(part)]
        kept = (name for name in names if name not in ("identity", "urgent"))
        return {"@": _NAMES[type(part)]} | {name: getattr(part, name) for name in kept}

    text = np.frombuffer(json.dumps(model, default=plain).encode(), np.uint8)
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as file:
            np.savez_compressed(file, format=FORMAT, model=text, **arrays)
        draft.replace(path)
    except OSError as error:
        raise TriageError(f"cannot write {path}: {error.strerror}") from error


def load_model(path: str | Path | None = None) -> Model:
    """Read a model file, by default the bundled one. Its identity starts its SHA-256."""
    path = Path(path or BUNDLED)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
                raise TriageError(f"{path} holds over {_MAX_BYTES >> 30} GB; is it a model file?")
        content = path.read_bytes()
        with np.load(io.BytesIO(content)) as arrays:
            if arrays["format"] > FORMAT:
                raise TriageError(
                    f"{path} has model format {arrays['format']}, and this release reads up to "
                    f"{FORMAT}; upgrade triage-node"
                )
            model = json.loads(arrays["model"].tobytes(), object_hook=lambda o: _built(o, arrays))
        return replace(model, identity=hashlib.sha256(content).hexdigest()[:12])
    except TriageError:
        raise
    except OSError as error:
        raise TriageError(f"cannot read the model {path}: {error.strerror or error}") from error
    except Exception as error:
        raise TriageError(
            f"{path} is damaged or is no model file ({error}); copy or train it again"
        ) from error


def _built(part: dict[str, Any], arrays: Any) -> Any:
    match part.pop("@", None):
        case None:
            return part
        case "array":
            array = arrays[part["name"]]
            if array.dtype != np.float32 or not np.isfinite(array).all():
                raise ValueError("an array is not of finite float32")
            return array
        case name:
            values = {k: tuple(v) if isinstance(v, list) else v for k, v in part.items()}
            return _TYPES[name](**values)
