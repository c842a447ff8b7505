from collections import Counter
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from triage_node.training.folds import deal
from triage_node.training.labels import Example


@given(st.lists(st.tuples(st.integers(0, 30), st.booleans()), min_size=1), st.integers(0, 9))
def test_patients_stay_whole_and_positives_are_spread(films, seed):
    examples = [
        Example(Path(str(n)), "", f"p{patient}", None, None, {"edema": ill}, {})
        for n, (patient, ill) in enumerate(films)
    ]
    parts = set(zip((patient for patient, _ in films), deal(examples, 5, seed), strict=True))
    assert len(parts) == len(dict(parts))
    ill = Counter(dict(parts)[patient] for patient in {p for p, ill in films if ill})
    assert max(ill[part] for part in range(5)) - min(ill[part] for part in range(5)) <= 1
