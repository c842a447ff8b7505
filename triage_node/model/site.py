"""The model that a site's settings name, with the site's own list of urgent findings."""

from triage_node.model.file import load_model
from triage_node.model.model import Model
from triage_node.settings.work import Work


def site_model(settings: Work) -> Model:
    model = load_model(settings.model)
    return model.with_urgent(settings.urgent) if settings.urgent else model
