"""From labelled films to a model, and the measure of one."""
