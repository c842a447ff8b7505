def export() -> None:
    pass
