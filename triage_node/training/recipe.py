"""A recipe: every choice that training makes, as data."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from triage_node.errors import TriageError
from triage_node.model.kernels import Kernel
from triage_node.words.scale import Scale

_BUILT_IN = Path(__file__).with_name("recipes")

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, lt=1)]
Grid = Annotated[tuple[Positive, ...], Field(min_length=1, max_length=20)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class SvmRecipe(_Section):
    """Grid search chooses among `c` and `gamma`, which is in units of 1 / mean distance."""

    kernel: Kernel = Kernel.INTERSECTION
    c: Grid = (1.0,)
    gamma: Grid = (1.0,)
    residual_weight: float = Field(0.0, ge=0, allow_inf_nan=False)

    @property
    def gammas(self) -> tuple[float, ...]:
        return self.gamma[:1] if self.kernel.additive else self.gamma


class CategoryRecipe(SvmRecipe):
    classifier: Literal["svm", "neighbours"] = "svm"
    c: Grid = (10.0,)
    largest_scale: int = Field(1024, ge=16)


class FindingRecipe(SvmRecipe):
    """`ill_weights` is what a film weighs that lacks a finding but has another; a normal one, 1."""

    costs: dict[str, Positive] = {}
    ill_weights: dict[str, Positive] = {}
    side_regions: dict[str, tuple[Share, Annotated[Share, Field(lt=0.5)]]] = {}
    stat_share: float = Field(0.015, gt=0, lt=0.5)


class Recipe(_Section):
    scales: tuple[Scale, ...] = Field(min_length=1, max_length=16)
    categories: CategoryRecipe = CategoryRecipe()
    findings: FindingRecipe = FindingRecipe()

    @model_validator(mode="before")
    @classmethod
    def _share_words(cls, data: dict[str, Any]) -> dict[str, Any]:
        """A scale may be just a size. It takes what it does not say from the table `words`."""
        if not isinstance(data.get("scales"), list) or not isinstance(data.get("words", {}), dict):
            return data
        scales = [s if isinstance(s, dict) else {"size": s} for s in data["scales"]]
        rest = {key: value for key, value in data.items() if key != "words"}
        return rest | {"scales": [data.get("words", {}) | scale for scale in scales]}

    @property
    def residuals(self) -> bool:
        return self.findings.residual_weight > 0 or self.categories.residual_weight > 0


def load_recipe(name: str) -> Recipe:
    """A built-in recipe by its name, or a TOML file."""
    built_in = {path.stem: path for path in sorted(_BUILT_IN.glob("*.toml"))}
    try:
        return Recipe.model_validate(
            tomllib.loads(built_in.get(name, Path(name)).read_text("utf-8-sig"))
        )
    except OSError as error:
        raise TriageError(
            f"cannot read the recipe {name}: {error.strerror}; "
            f"give a TOML file or one of {', '.join(built_in)}"
        ) from error
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(str(part) for part in fault["loc"] if isinstance(part, str))
        raise TriageError(f"{name}: {where}: {fault['msg']}") from error
    except ValueError as error:
        raise TriageError(f"{name} is not TOML: {error}") from error
