import json

import cv2

import triage_node
from tests.films import chest
from tests.nodes import run


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_pictures_are_indexed_with_labels_found_and_erased_with_no_node(tmp_path):
    folder, data = tmp_path / "archive", ("--data-dir", tmp_path / "data")
    folder.mkdir()
    for name, crop in {"query": 0, "prior": 2, "near": 6, "far": 30}.items():
        cv2.imwrite(str(folder / f"{name}.png"), chest()[crop:, crop:] << 4)
    (folder / "broken.png").write_text("no picture")
    labels = tmp_path / "labels.csv"
    labels.write_text(
        "file,patient,nodule\narchive/query.png,P1,0\narchive/prior.png,P1,0\narchive/near.png,P2,1"
    )

    done = run("index", folder, "--labels", labels, "--workers", 1, "--json", *data)
    assert done.returncode == 1, done.stderr
    assert [line["outcome"] for line in lines(done)] == ["skipped", *["added"] * 4]

    sheet = tmp_path / "sheet.png"
    options = "--order", "l1", "--roi", "0.1,0.1,0.8,0.8", "--sheet", sheet, "--json"
    near, far = lines(run("similar", folder / "query.png", *options, *data))
    assert (near["rank"], near["file"]) == (1, str(folder / "near.png"))
    assert (near["findings"]["nodule"], far["file"]) == ("confirmed", str(folder / "far.png"))
    assert cv2.imread(str(sheet)).shape[1] > 3 * 320

    mistyped = run("similar", folder / "query.png", "--finding", "nodul", *data)
    assert mistyped.returncode == 1
    assert "Neither the model nor" in mistyped.stderr

    assert run("erase", "P2", "--yes", *data).stdout == "Films erased: 1\n"
    with triage_node.open_archive(tmp_path / "data") as archive:
        matches = archive.similar([folder / "query.png"])
    assert [match.result.film.source for match in matches] == [far["file"]]
