"""From labelled films to a model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from triage_node.errors import TriageError
from triage_node.model.model import Model
from triage_node.model.priority import URGENT
from triage_node.training.categories import learn_categories
from triage_node.training.dictionaries import learn_dictionaries
from triage_node.training.findings import learn_findings
from triage_node.training.folds import FOLDS
from triage_node.training.labels import Example, finding_names
from triage_node.training.recipe import Recipe
from triage_node.training.sides import learn_side
from triage_node.training.svm import MAX_FILMS
from triage_node.training.views import Encodings
from triage_node.training.workshop import Workshop
from triage_node.words.encoder import Encoder

#: The fewest patients that a category, or a finding's presence or absence, is learnt from.
FEWEST = FOLDS
_FEWEST_SIDED = 20


@dataclass(frozen=True)
class Plan:
    """What the labels are enough to teach."""

    findings: Sequence[str]
    sided: Sequence[str]
    categories: Sequence[str]


def train(examples: Sequence[Example], recipe: Recipe, workshop: Workshop) -> Model:
    plan = make_plan(examples, recipe, workshop)
    encoder = Encoder(learn_dictionaries(examples, recipe.scales, workshop), recipe.residuals)
    encodings = Encodings(encoder, workshop)
    findings = categories = None
    if plan.findings:
        findings = learn_findings(examples, plan.findings, recipe.findings, encodings)
    if plan.categories:
        sorted_films = [example for example in examples if example.category in plan.categories]
        categories = learn_categories(sorted_films, recipe.categories, encodings)
    sides = {name: learn_side(name, examples, recipe.findings, encodings) for name in plan.sided}
    return Model(encoder, categories, findings, sides)


def make_plan(examples: Sequence[Example], recipe: Recipe, workshop: Workshop) -> Plan:
    """Say at once what cannot be learnt, before the long work starts."""
    findings, categories = [], []
    for name in finding_names(examples):
        counted = [example for example in examples if example.counts_for(name)]
        yes = _patients(e for e in counted if e.answers[name])
        no = _patients(e for e in counted if not e.answers[name])
        if min(yes, no) >= FEWEST:
            findings.append(name)
        elif len(counted) < sum(name in example.answers for example in examples):
            workshop.say(
                f"Leaving out {name}: its answers of weight 0 cannot set a threshold; "
                "add films that were labelled whatever their flags"
            )
        else:
            workshop.say(
                f"Leaving out {name}: too few patients, {yes} with it and {no} without; "
                f"it needs {FEWEST} of each"
            )
    for name in sorted({example.category for example in examples if example.category}):
        if (count := _patients(e for e in examples if e.category == name)) >= FEWEST:
            categories.append(name)
        elif any(example.category != name for example in examples):
            workshop.say(f"Leaving out {name}: too few patients, {count}; it needs {FEWEST}")
    if len(categories) < 2:
        categories = []
    if not (findings or categories):
        raise TriageError(
            "the labels teach nothing; give a finding as a column of 1 and 0, or two categories, "
            f"with at least {FEWEST} patients each"
        )
    if not recipe.findings.kernel.additive and sum(bool(e.answers) for e in examples) > MAX_FILMS:
        raise TriageError(
            f"the kernel {recipe.findings.kernel} learns findings from at most {MAX_FILMS:,} "
            "films; use intersection or additive_chi2"
        )
    for name in sorted((recipe.findings.costs | recipe.findings.ill_weights).keys() - findings):
        for near in get_close_matches(name, findings, n=1, cutoff=0.8):
            workshop.say(f"The recipe names {name}, which does not apply to the labels' {near}")
    if findings and set(findings).isdisjoint(URGENT):
        workshop.say("No finding is urgent by default; list those that are in the setting urgent")
    if notes := {name: None for example in examples for name in example.notes}:
        workshop.say(f"Not findings, since they do not hold 1 and 0: {', '.join(notes)}")
    sided = [f for f in findings if _patients(e for e in examples if e.side(f)) >= _FEWEST_SIDED]
    placed = all(scale.position_weight for scale in recipe.scales)  # or words have no side
    return Plan(findings, sided if placed else [], categories)


def _patients(examples: Iterable[Example]) -> int:
    return len({example.group for example in examples})
