"""The service class provider: what callers can ask of the node."""
