"""From a histogram to an assessment: categories, findings, priority and the model file."""
