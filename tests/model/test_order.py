import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from triage_node.model.order import reading_order

MAX_WAIT = 60
FLOORS = {"stat": 2, "high": 1, "routine": 0}


def study(priority, waited, within=0.5):
    return priority, FLOORS[priority] + within if priority in FLOORS else 0, waited


def ordered(*studies):
    columns = [[each[n] for each in studies] for n in range(3)]
    return [studies[n] for n in reading_order(*columns, MAX_WAIT)]


lists = st.lists(
    st.builds(
        study, st.sampled_from([*FLOORS, "not_assessed"]), st.floats(0, 90), st.floats(0, 0.99)
    ),
    unique_by=lambda each: each[2],
    max_size=12,
)


def test_more_urgent_goes_first_and_equals_go_by_arrival():
    expected = [
        study("stat", 1),
        study("high", 2, within=0.9),
        study("high", 9),
        study("high", 3),
        study("routine", 50),
    ]
    assert ordered(*expected[::-1]) == expected


def test_overdue_studies_pass_high_ones_oldest_first_but_not_a_new_stat():
    expected = [study("stat", 0), study("routine", 70, 0), study("high", 61), study("high", 59)]
    assert ordered(*expected[::-1]) == expected


def test_empty_list_has_an_empty_order():
    assert np.array_equal(reading_order([], [], [], MAX_WAIT), [])


@given(lists)
def test_stat_studies_always_lead(studies):
    is_stat = [priority == "stat" for priority, _, _ in ordered(*studies)]
    assert is_stat == sorted(is_stat, reverse=True)


@given(lists)
def test_study_that_was_not_assessed_keeps_its_place_by_arrival_among_routine_ones(studies):
    plain = [each for each in ordered(*studies) if each[0] in ("routine", "not_assessed")]
    for place, (priority, _, waited) in enumerate(plain):
        if priority == "not_assessed":
            assert all(ahead[2] > waited for ahead in plain[:place])
            assert all(behind[2] < waited for behind in plain[place + 1 :])
