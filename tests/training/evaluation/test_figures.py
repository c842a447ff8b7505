import csv
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.training.evaluation.made import declined, scored
from triage_node.model.assessment import Side
from triage_node.training.evaluation import figures, sorting
from triage_node.training.evaluation.bench import COSTS
from triage_node.training.evaluation.figures import Share
from triage_node.training.evaluation.predictions import Trial
from triage_node.training.evaluation.spreadsheet import save_scores
from triage_node.training.evaluation.summary import summarise
from triage_node.training.evaluation.tables import remarks, tables

FILMS = [scored(s, True) for s in (0.95, 0.6, 0.3)] + [
    scored(s, False) for s in (0.7, 0.55, 0.2, 0.1, 0.1)
]


def summary_of(films, **options):
    return summarise(Trial("By hand.", films, None), **options)


def test_figures_of_a_worked_example():
    found = figures.measure_finding("effusion", FILMS, prevalence=0.1)
    assert (found.positives, found.negatives, found.auc) == (3, 5, pytest.approx(12 / 15))
    assert (found.sensitivity, found.specificity) == (2 / 3, 3 / 5)
    assert (found.ppv, found.npv) == (2 / 4, 3 / 4)
    assert found.brier == pytest.approx(1.505 / 8)
    # Of 300 films, 30 have it: 20 hits, 10 misses, 108 false alarms and 162 passes.
    assert found.at_prevalence.ppv == pytest.approx(20 / 128)
    assert found.at_prevalence.npv == pytest.approx(162 / 172)


def test_priority_table_of_a_worked_example():
    found = sorting.measure_priority([*FILMS, scored(0.99, False, nodule=True)])
    assert (found.urgent_raised, found.raised) == (Share(2, 3), {"effusion": Share(2, 3)})
    assert (found.normal_raised, found.normal_stat) == (Share(2, 5), Share(0, 5))


@given(st.lists(st.tuples(st.floats(0, 1), st.booleans(), st.booleans()), max_size=12))
def test_declining_films_improves_no_figure(rows):
    def merits(films):
        found, priority = (
            figures.measure_finding("effusion", films),
            sorting.measure_priority(films),
        )
        good = [found.auc, found.sensitivity, found.specificity, priority.urgent_raised.share]
        bad = [found.brier, priority.normal_raised.share, priority.normal_stat.share]
        return [*good, found.ppv or 0, found.npv or 0, *(-each for each in bad)]

    every = [scored(score, present) for score, present, _ in rows]
    some = [declined(effusion=yes) if skip else scored(score, yes) for score, yes, skip in rows]
    for before, after in zip(merits(FILMS + every), merits(FILMS + some), strict=True):
        assert after <= before + 1e-12


def test_declined_films_are_counted_and_explained():
    summary = summary_of([*FILMS, declined(effusion=True), declined(category="hand")])
    assert summary.declined == {"not a chest": 1}
    assert "effusion 1. Each counts as the wrong answer" in remarks(summary)[-1]


def test_sides_are_measured_on_one_sided_films_only():
    def film(left, named, **sides):
        return scored(0.8, True, named, {"effusion": left}, **sides)

    films = [
        film(0.95, Side.LEFT, effusion_left=True),
        film(0.4, None, effusion_left=True),
        film(0.92, Side.LEFT, effusion_right=True),
        film(0.05, Side.RIGHT, effusion_right=True),
        film(0.01, Side.RIGHT, effusion_left=True, effusion_right=True),
    ]
    found = figures.measure_side("effusion", films)
    assert (found.auc, found.named, found.correct) == (0.75, Share(3, 4), Share(2, 3))


def test_a_declined_film_is_wrong_at_every_cost_of_the_sweep():
    flags = {"effusion": tuple(cost >= 1 for cost in COSTS)}
    films = [scored(0.6, True, swept=flags), declined(effusion=True), declined(effusion=False)]
    points = figures.measure_finding("effusion", films).sweep.points
    assert (points[0], points[-1]) == ((1, 0), (1, 0.5))


def test_labels_with_only_categories_give_only_a_confusion_matrix():
    films = [declined("hand", category="hand"), declined("leg", category="hand")]
    films.append(replace(FILMS[0], example=films[0].example))
    summary = summary_of(films)
    assert summary.categories["hand"].taken_for == {"hand": 1, "leg": 1, "chest_frontal": 1}
    assert summary.categories["hand"].assessed == Share(1, 3)
    assert [table.title for table in tables(summary)] == ["Categories"]


def test_one_class_and_unknown_findings_give_what_they_can():
    summary = summary_of([scored(0.6, False, nodule=False), scored(0.1, False)], prevalence=0.1)
    found = summary.findings["effusion"]
    assert (found.specificity, found.sensitivity, found.auc, found.npv) == (0.5, None, None, None)
    assert (summary.unscored, summary.mean_auc) == (["nodule"], None)


def test_groups_are_measured_apart():
    rows = [("PA", 0.8, True), ("PA", 0.2, False), ("AP", 0.3, True), ("AP", 0.4, False)]
    films = [scored(score, yes, notes={"view": view}) for view, score, yes in rows]
    groups = summary_of([*films, scored(0.5, True)], by=["view"]).by["view"]
    aucs = {value: results.mean_auc for value, results in groups.items()}
    assert aucs == {"PA": 1, "AP": 0, "(blank)": None}


def test_the_paired_test_pairs_films_whatever_their_order():
    against = summary_of(FILMS, against=Trial("The same.", FILMS[::-1], None)).against
    assert against.findings["effusion"].error == 0


def test_saved_text_never_becomes_a_formula(tmp_path):
    film = scored(0.25, True, patient="=1+1", notes={"ward": '@x,"y"'})
    save_scores([declined(), film], tmp_path / "scores.csv")
    first, row = csv.DictReader((tmp_path / "scores.csv").read_text("utf-8-sig").splitlines())
    assert (row["patient"], row["ward.note"]) == ("'=1+1", '\'@x,"y"')
    assert (row["effusion.score"], first["effusion.score"]) == ("0.25", "")
