import pytest
from hypothesis import given
from hypothesis import strategies as st

from triage_node.model.findings import Calibration, Sigmoid
from triage_node.model.priority import URGENT, prioritise

POINTS = {
    name: Calibration(Sigmoid(1, 0), high, stat, 1, 0, 1)
    for name, high, stat in [("effusion", 0.2, 0.6), ("edema", 0.05, 0.1), ("abnormal", 0.5, 0.9)]
}
SCORES = st.fixed_dictionaries(dict.fromkeys(POINTS, st.floats(0, 1)))


@pytest.mark.parametrize(
    ("scores", "priority", "urgency"),
    [
        ({"effusion": 0.1, "edema": 0.0, "abnormal": 0.99}, "routine", 0.5),
        ({"effusion": 0.2, "edema": 0.0, "abnormal": 0.0}, "high", 1),
        ({"effusion": 0.4, "edema": 0.06, "abnormal": 0.0}, "high", 1.5),
        ({"effusion": 0.5, "edema": 0.1, "abnormal": 0.0}, "stat", 2),
        ({"abnormal": 0.95}, "routine", 0.95),
    ],
)
def test_most_urgent_finding_decides(scores, priority, urgency):
    assert prioritise(scores, POINTS, URGENT) == (priority, pytest.approx(urgency))


@given(SCORES, SCORES)
def test_urgency_orders_films_across_the_priorities(first, second):
    lower, higher = sorted(
        (prioritise(s, POINTS, URGENT) for s in (first, second)), key=lambda r: r[1]
    )
    order = ["routine", "high", "stat"]
    assert lower[1] == higher[1] or order.index(lower[0]) <= order.index(higher[0])
