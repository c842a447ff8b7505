import hashlib
import json

import numpy as np
import pytest

from triage_node import load_model
from triage_node.errors import TriageError
from triage_node.model.file import BUNDLED, save_model


def test_bundled_model_is_small_plain_and_holds_no_film():
    assert BUNDLED.stat().st_size < 10_000_000
    with np.load(BUNDLED, allow_pickle=False) as arrays:
        text = arrays["model"].tobytes().decode()
    assert "tables" in text
    assert "support_vectors" not in text
    assert "neighbours" not in text


def test_identity_starts_the_file_s_checksum():
    assert hashlib.sha256(BUNDLED.read_bytes()).hexdigest()[:12] == load_model().identity


def test_saving_a_loaded_model_loses_nothing(tmp_path):
    save_model(load_model(), tmp_path / "copy")
    with np.load(BUNDLED) as first, np.load(tmp_path / "copy") as second:
        assert first.files == second.files
        assert all(np.array_equal(first[name], second[name]) for name in first)


def rewritten(path, **changes):
    with np.load(BUNDLED) as arrays:
        np.savez(path, **(dict(arrays) | changes))
    return path


def test_newer_format_asks_for_an_upgrade(tmp_path):
    with pytest.raises(TriageError, match=r"model format 99.*upgrade triage-node"):
        load_model(rewritten(tmp_path / "model.npz", format=99))


@pytest.mark.parametrize(
    "changes",
    [
        {"array0": np.zeros((3, 3), np.float32)},
        {"array3": np.full((5, 5), np.nan, np.float32)},
        {"array3": np.array([print], object)},
        {"model": np.frombuffer(json.dumps({"@": "eval"}).encode(), np.uint8)},
    ],
)
def test_parts_that_do_not_fit_are_refused(tmp_path, changes):
    with pytest.raises(TriageError, match="is damaged"):
        load_model(rewritten(tmp_path / "model.npz", **changes))


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[: len(b) // 2], lambda b: b[:900_000] + b"oops" + b[900_004:], lambda b: b""],
)
def test_damaged_file_is_refused(tmp_path, damage):
    (tmp_path / "model.npz").write_bytes(damage(BUNDLED.read_bytes()))
    with pytest.raises(TriageError, match=r"model\.npz is damaged"):
        load_model(tmp_path / "model.npz")


def test_missing_file_is_named(tmp_path):
    with pytest.raises(TriageError, match=r"cannot read the model .*gone\.npz: No such file"):
        load_model(tmp_path / "gone.npz")
