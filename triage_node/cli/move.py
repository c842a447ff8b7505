def move_database() -> None:
    pass
