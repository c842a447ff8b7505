"""The measure of a model: a prediction for each film, then figures, then tables and plots."""
