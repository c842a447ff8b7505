import numpy as np
import pytest

from tests.training.evaluation.made import declined, scored
from triage_node.training.evaluation.room import LOAD, URGENT_SHARE, Order, read, simulate

RIGHT = [scored(0.95, True), scored(0.1, False)]


def test_reader_finishes_a_film_and_then_takes_the_most_urgent_that_has_come():
    arrivals, durations = np.array([0, 1, 2, 20.0]), np.array([5, 1, 2, 1.0])
    priority = np.array(["routine", "routine", "stat", "stat"])
    waits = read(arrivals, durations, priority, np.array([0.1, 0.1, 2.5, 2.9]), max_wait=60)
    assert waits.tolist() == [0, 6, 3, 0]


def test_mean_waits_are_those_of_queueing_theory():
    room = simulate(RIGHT, seed=0, shape=(1, 12_000))
    assert room.is_urgent.mean() == pytest.approx(URGENT_SHARE, abs=0.01)
    assert room.waits[Order.ARRIVAL].mean() == pytest.approx(LOAD / (1 - LOAD), rel=0.3)
    first_class = LOAD / (1 - LOAD * URGENT_SHARE)  # Cobham's formula
    assert room.mean_wait(Order.PERFECT, urgent=True) == pytest.approx(first_class, rel=0.1)
    assert np.array_equal(room.waits[Order.WORKLIST], room.waits[Order.PERFECT])


def test_model_that_declines_every_film_leaves_the_order_of_arrival():
    room = simulate([declined(effusion=True), declined(effusion=False)], seed=1, shape=(2, 300))
    assert np.array_equal(room.waits[Order.WORKLIST], room.waits[Order.ARRIVAL])


def test_maximum_wait_rescues_the_films_that_a_model_misses():
    films = [scored(0.01, True), *(scored(score / 20, False) for score in range(1, 17))]
    room = simulate(films, seed=2, shape=(1, 4000))
    assert room.longest_wait(Order.WORKLIST) < 0.6 * room.longest_wait(Order.NO_MAXIMUM)


def test_there_is_no_room_without_both_kinds_of_film():
    assert simulate(RIGHT[:1], seed=0) is None
    assert simulate([declined(cardiomegaly=True)], seed=0) is None
