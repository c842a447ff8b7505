import numpy as np
import pytest
from sklearn.metrics.pairwise import chi2_kernel, rbf_kernel
from sklearn.svm import SVC

from triage_node.training.recipe import SvmRecipe
from triage_node.training.svm import Gram, Question
from triage_node.training.workshop import Workshop
from triage_node.words.encoder import Encoding

KERNELS = {
    "intersection": lambda x, y, gamma: np.minimum(x[:, None], y).sum(axis=2),
    "additive_chi2": lambda x, y, gamma: (2 * x[:, None] * y / (x[:, None] + y)).sum(axis=2),
    "chi2": lambda x, y, gamma: chi2_kernel(x, y, gamma=gamma),
    "rbf": lambda x, y, gamma: rbf_kernel(x, y, gamma=gamma),
}


def films(count, seed):
    random = np.random.default_rng(seed)
    answers = np.where(random.random(count) < 0.3, 1, -1).astype(np.int8)
    histograms = random.gamma(5 + np.outer(answers > 0, np.arange(30) % 2))
    histograms /= histograms.sum(axis=1, keepdims=True)
    residuals = random.normal(answers[:, None] / 40, 0.2, (count, 20))
    return Encoding(np.float32(histograms), np.float16(residuals)), answers


@pytest.mark.parametrize("kernel", KERNELS)
def test_machine_decides_as_scikit_learn_does(kernel):
    (taught, answers), (new, _) = films(300, 0), films(50, 1)
    gram = Gram(taught, SvmRecipe(kernel=kernel, residual_weight=0.3), Workshop())
    solution = gram.solve([Question(answers, c=2)], gamma=1)
    ours = gram.machine(solution, gram.tops()).decide(new)[:, 0]

    def matrix(rows):
        linear = np.float64(rows.residuals) @ np.float64(taught.residuals).T
        return KERNELS[kernel](rows.histogram, taught.histogram, solution.gamma) + 0.3 * linear

    svm = SVC(C=2, kernel="precomputed", class_weight="balanced").fit(matrix(taught), answers)
    theirs = svm.decision_function(matrix(new))
    assert np.abs(ours - theirs).max() < 0.1 * theirs.std()


def test_costlier_miss_finds_more_and_raises_more_false_alarms():
    (taught, answers), (new, truth) = films(300, 0), films(300, 1)
    gram = Gram(taught, SvmRecipe(residual_weight=0.3), Workshop())
    solution = gram.solve([Question(answers, 1, cost) for cost in (0.5, 1, 2)], gamma=1)
    flags = gram.machine(solution, gram.tops()).decide(new) > 0
    assert (np.diff(flags[truth > 0].mean(axis=0)) > 0).all()
    assert (np.diff(flags[truth < 0].mean(axis=0)) > 0).all()


def test_out_of_fold_values_do_not_depend_on_the_fold_s_own_labels():
    taught, answers = films(100, 0)
    folds = np.arange(100) % 5
    gram = Gram(taught, SvmRecipe(c=(0.5, 5)), Workshop())
    flipped = np.where(folds == 2, -answers, answers)
    values = gram.search([Question(answers, 1), Question(flipped, 1)], folds, gamma=1)
    assert values.shape == (2, 100, 2)
    np.testing.assert_allclose(values[:, folds == 2, 0], values[:, folds == 2, 1], atol=1e-5)
    assert not np.allclose(values[:, folds == 1, 0], values[:, folds == 1, 1], atol=1e-2)


def test_residuals_that_are_not_kept_count_as_zeros():
    (taught, answers), (new, _) = films(100, 0), films(20, 1)
    kept, recipe = np.arange(20) % 3 > 0, SvmRecipe(residual_weight=1)
    zeroed = Encoding(taught.histogram, taught.residuals * kept)
    masked, plain, whole = (
        gram.machine(gram.solve([Question(answers, 1)], gamma=1), gram.tops()).decide(new)
        for gram in (
            Gram(taught, recipe, Workshop(), kept),
            Gram(zeroed, recipe, Workshop()),
            Gram(taught, recipe, Workshop()),
        )
    )
    np.testing.assert_array_equal(masked, plain)
    assert not np.allclose(masked, whole, atol=0.01)
