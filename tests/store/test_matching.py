"""The SQL against the rules of PS3.4 C.2.2.2, written out plainly."""

import random
import re
from dataclasses import replace

import pytest
from sqlalchemy import event

from triage_node.store import films
from triage_node.store.catalogue import Catalogue, Level
from triage_node.store.identity import Identity

CATALOGUE = Catalogue(with_reports=True)
AWKWARD = "aAé山%_/[.'"


def fill(db, field, values):
    for number, value in enumerate(values):
        identity = replace(Identity(*[str(number)] * 12), **{field: value})
        films.admit(db, str(number), identity, size=1, called_chest=True, now=0, quiet_seconds=1)


def found(db, field, keyword, key):
    instances = CATALOGUE.find(db, Level.IMAGE, {keyword: key}, limit=1000)
    return {getattr(instance.identity, field) for instance in instances}


def test_wildcards_match_as_the_standard_says_and_all_else_is_text(store):
    rng = random.Random(0)

    def words(letters, count):
        return sorted({"".join(rng.choices(letters, k=rng.randint(1, 3))) for _ in range(count)})

    values = words(AWKWARD, 100)
    with store.write() as db:
        fill(db, "accession_number", values)
        for key in words(AWKWARD + "**??", 300):
            rule = "".join({"*": ".*", "?": "."}.get(c, re.escape(c)) for c in key)
            expected = {value for value in values if re.fullmatch(rule, value)}
            assert found(db, "accession_number", "AccessionNumber", key) == expected, key


def test_time_ranges_match_by_meaning_at_any_precision(store):
    rng = random.Random(0)
    spans = {}  # each time as it may be written, and the first and last second that it stands for
    for h, m, s in (
        (rng.randint(9, 11), rng.choice([0, 30]), rng.choice([0, 59])) for _ in range(9)
    ):
        spans[f"{h:02}"] = 3600 * h, 3600 * h + 3599
        spans[f"{h:02}{m:02}"] = 3600 * h + 60 * m, 3600 * h + 60 * m + 59
        for form in ("{:02}{:02}{:02}", "{:02}:{:02}:{:02}", "{:02}{:02}{:02}.0"):
            spans[form.format(h, m, s)] = (3600 * h + 60 * m + s,) * 2
    with store.write() as db:
        fill(db, "study_time", ["", *spans])
        for _ in range(60):
            first, last = sorted(rng.choices(list(spans), k=2), key=spans.get)
            for key, start, end in [
                (f"{first}-{last}", spans[first][0], spans[last][1]),
                (f"{first}-", spans[first][0], 86_400),
                (f"-{last}", 0, spans[last][1]),
                (first, *spans[first]),
            ]:
                expected = {time for time, (moment, _) in spans.items() if start <= moment <= end}
                assert found(db, "study_time", "StudyTime", key) == expected, key


def test_date_ranges_include_their_ends_and_no_unknown_date(store):
    with store.write() as db:
        fill(db, "study_date", ["", "2024.12.31", "20241231", "20250101", "20250102"])
        for key, expected in {
            "20250101": {"20250101"},
            "-20250101": {"20241231", "20250101"},
            "20250101-": {"20250101", "20250102"},
            "20241231-20250101": {"20241231", "20250101"},
        }.items():
            assert found(db, "study_date", "StudyDate", key) == expected, key


def test_names_match_in_any_case_and_by_any_group(store):
    yamada = "Yamada^Tarou=山田^太郎"
    with store.write() as db:
        fill(db, "patient_name", ["", "Doe", "DOE^Jo^^", "Doering", "Weiß", "Οδός", "Zoë", yamada])
        for key, expected in {
            "doe": {"Doe"},
            "doe^jo": {"DOE^Jo^^"},
            "Doe^*^*": {"Doe", "DOE^Jo^^"},
            "doe*": {"Doe", "DOE^Jo^^", "Doering"},
            "WEI?": {"Weiß"},
            "ΟΔΌΣ": {"Οδός"},
            "Zoe\N{COMBINING DIAERESIS}": {"Zoë"},
            "山田^太郎": {yamada},
            "yamada*=山*": {yamada},
            "=Yamada*": set(),
        }.items():
            assert found(db, "patient_name", "PatientName", key) == expected, key


@pytest.mark.parametrize(
    "keys",
    [
        {"PatientID": "12*"},
        {"PatientName": "Müller*"},
        {"AccessionNumber": "A1"},
        {"StudyInstanceUID": "1.2\\1.3"},
        {"SeriesInstanceUID": "1.2"},
        {"SOPInstanceUID": "1.2"},
        {"StudyDate": "20250101-"},
        {"SeriesDescription": "TRIAGE STAT*"},
        {"StudyDate": "20250101", "SeriesDescription": "TRIAGE STAT*"},
    ],
    ids="+".join,
)
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)  # it plans without statistics
def test_usual_keys_read_no_whole_table(store, keys):
    steps = []

    def explain(_db, cursor, statement, parameters, *_):
        steps.extend(
            row[3] for row in cursor.execute(f"EXPLAIN QUERY PLAN {statement}", parameters)
        )

    with store.read() as db:
        event.listen(db, "before_cursor_execute", explain)
        CATALOGUE.find(db, Level.IMAGE, keys, limit=1)
    assert steps
    assert not [step for step in steps if step.startswith("SCAN")]
