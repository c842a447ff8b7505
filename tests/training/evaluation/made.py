"""Predictions written by hand."""

from pathlib import Path
from uuid import uuid4

from triage_node.model.assessment import CHEST_FRONTAL, Assessment, Finding, Priority
from triage_node.training.evaluation.predictions import Prediction
from triage_node.training.labels import Example


def example(patient=None, fold=None, category=CHEST_FRONTAL, notes=None, **answers):
    return Example(Path(f"/{uuid4()}.png"), "line 2", patient, fold, category, answers, notes or {})


def scored(score, present, side=None, lefts=None, swept=None, **labels):
    """Effusion is flagged from 0.5, and stat from 0.9."""
    priority = (
        Priority.STAT if score >= 0.9 else Priority.HIGH if score >= 0.5 else Priority.ROUTINE
    )
    assessment = Assessment(CHEST_FRONTAL, priority, score, {"effusion": Finding(score, 0.5, side)})
    return Prediction(example(effusion=present, **labels), assessment, lefts or {}, swept or {})


def declined(guess="unknown", **labels):
    return Prediction(example(**labels), Assessment.declined("not a chest", guess))
