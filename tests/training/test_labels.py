import pytest

from triage_node.errors import TriageError
from triage_node.training.labels import finding_names, read_labels

CLEAN = "file,patient,fold,effusion,view\nfilms/a.png,p1,0,1,PA\nfilms/b.png,p2,1,0,AP\nfilms/c.png,p2,1,,PA\n"  # fmt: skip # noqa: E501


@pytest.fixture
def read(tmp_path):
    (tmp_path / "films").mkdir()
    for name in ("a", "b", "c", "röntgen, links"):
        (tmp_path / "films" / f"{name}.png").touch()

    def read(*texts, encoding="utf-8"):
        paths = [tmp_path / f"labels{n or ''}.csv" for n in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode(encoding))
        return read_labels(paths)

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        ("sep=;\n" + CLEAN.replace(",", ";").replace(";1;PA", ";1,0;PA"), "utf-8"),
        ("Chest films, March\n\n" + CLEAN.replace("\n", "\n,,,,\n"), "utf-8"),
        (CLEAN.replace("file,patient,fold,effusion", " File ,PATIENT,Fold,Effusion"), "utf-8"),
        (CLEAN.replace("1,PA", "TRUE,PA").replace("0,AP", "no,AP").replace(",,", ",NA,"), "utf-8"),
        (CLEAN.replace("/", "\\").replace("\n", ",\n"), "utf-8"),
        (CLEAN + CLEAN, "utf-8"),
    ],
)
def test_labels_read_the_same_however_they_were_saved(read, text, encoding):
    examples = read(text, encoding=encoding)
    assert [(e.path.name, e.patient, e.fold, e.answers, e.notes) for e in examples] == [
        ("a.png", "p1", "0", {"effusion": True}, {"view": "PA"}),
        ("b.png", "p2", "1", {"effusion": False}, {"view": "AP"}),
        ("c.png", "p2", "1", {}, {"view": "PA"}),
    ]


def test_quoted_file_name_keeps_its_comma_and_accent(read):
    [example] = read('file,category\n"films/röntgen, links.png",Arm / Hand\n')
    assert (example.path.name, example.category) == ("röntgen, links.png", "arm_hand")


def test_rows_of_one_film_in_two_files_are_joined(read):
    first, *_ = read(CLEAN, "file,edema,site\nfilms/a.png,0,north\n")
    assert first.answers == {"effusion": True, "edema": False}
    assert first.notes == {"view": "PA", "site": "north"}
    assert first.category == "chest_frontal"


def test_left_and_right_beside_a_finding_are_its_side(read):
    examples = read(
        "file,effusion,effusion_left,effusion_right,hernia_left\n"
        "films/a.png,1,1,,0\nfilms/b.png,1,0,1,0\nfilms/c.png,1,1,1,1\n"
    )
    assert finding_names(examples) == ["effusion", "hernia_left"]
    assert [example.side("effusion") for example in examples] == ["left", "right", None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0,AP", "maybe,AP"), 'line 3: effusion is "maybe"; use 1, 0 or leave it'),
        (CLEAN.replace("b.png", "z.png"), r"line 3: there is no file .*z\.png"),
        (CLEAN.replace("films/b.png", ""), "line 3: the file is empty"),
        (CLEAN.replace("p2,1,,", "p2,4,,"), "line 4: the patient is in fold 4, but in fold 1"),
        (CLEAN + "films/a.png,p1,0,0,PA\n", "line 5: effusion differs from .* line 2"),
        (CLEAN + "films/a.png,p1,0,1,PA,extra\n", "line 5 has more cells than the header"),
        (CLEAN.replace("view", "Effusion"), "two columns called effusion"),
        (CLEAN.replace("file", "image"), "no column called file"),
        ("file,category,effusion\nfilms/a.png,spine,1\n", "a spine film has findings"),
        ("file,effusion\n", "lists no films"),
        ("", "no column called file"),
    ],
)
def test_fault_is_named_with_its_line(read, text, message):
    with pytest.raises(TriageError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("cell", "weight"),
    [("1", 1), ("0", 0), ("2,5", 2.5), ("2.5", 2.5), ("1E+2", 100), ("241 Per 4", 60.25), ("", 1)],
)
def test_a_weight_is_never_a_finding_even_without_its_own(read, cell, weight):
    header = "file;edema;Edema sampling weight;gone_sampling_weight;sampling_weight;low_weight"
    (film,) = read(f"{header}\nfilms/a.png;1;{cell};1;1;0\n")
    assert (finding_names([film]), film.notes) == (["edema", "low_weight"], {})
    assert film.weight("edema") == weight


def test_an_answer_without_a_weight_has_its_films(read):
    (film,) = read("file,edema\nfilms/a.png,1\n", "file,sampling_weight\nfilms/a.png,4\n")
    assert film.weight("edema") == 4


@pytest.mark.parametrize("cell", ["-2", "inf", "1e99", "3 per 0", "25. Jan", "1.234,5"])
def test_a_bad_weight_is_named(read, cell):
    with pytest.raises(TriageError, match="line 2: edema_sampling_weight is"):
        read(f"file;edema;edema_sampling_weight\nfilms/a.png;1;{cell}\n")


def test_a_column_that_has_weights_is_a_finding_however_it_was_spoilt(read):
    with pytest.raises(TriageError, match="line 2: edema is"):
        read("file,edema,edema_sampling_weight\nfilms/a.png,1.00E+00,2\n")
