import pytest

from triage_node.errors import TriageError
from triage_node.training.recipe import load_recipe


def test_paper_is_the_2011_method():
    recipe = load_recipe("paper")
    assert [scale.size for scale in recipe.scales] == [1024, 512, 128]
    shapes = {(s.patch, s.components, s.position_weight, s.words) for s in recipe.scales}
    assert shapes == {(9, 7, 6, 1000)}
    assert (recipe.categories.kernel, recipe.findings.kernel) == ("chi2", "intersection")
    assert not recipe.residuals


def test_scale_overrides_the_shared_choices(tmp_path):
    path = tmp_path / "recipe.toml"
    path.write_text("scales = [64, {size = 32, patch = 5}]\n[words]\npatch = 7\nwords = 50")
    scales = load_recipe(str(path)).scales
    assert [(s.size, s.patch, s.words) for s in scales] == [(64, 7, 50), (32, 5, 50)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scales = [64]\n[words]\npatch = 8", "patch: .*must be odd"),
        ("scales = [64]\n[findings]\nkernal = 'rbf'", "findings.kernal"),
        ("scales = [64]\n[findings.costs]\nedema = 0", "findings.costs.edema: .*greater than 0"),
        ("scales = [4096]", "size: .*1024"),
        ("scales = [", "is not TOML"),
    ],
)
def test_fault_in_a_recipe_is_named(tmp_path, text, message):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(TriageError, match=message):
        load_recipe(str(tmp_path / "recipe.toml"))


def test_unknown_recipe_lists_the_built_in_ones():
    with pytest.raises(TriageError, match="one of default, paper"):
        load_recipe("papre")
