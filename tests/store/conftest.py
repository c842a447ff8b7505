def pytest_generate_tests(metafunc):
    """Here, whatever uses `store` runs on both databases, unless it names one."""
    named = any(
        "database_url" in m.args[0] for m in metafunc.definition.iter_markers("parametrize")
    )
    if "database_url" in metafunc.fixturenames and not named:
        metafunc.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)
