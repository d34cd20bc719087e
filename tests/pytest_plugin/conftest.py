import pytest


@pytest.fixture
def suite(pytester, monkeypatch):
    """Runs pytest on `pytester`'s files in a process of its own, with only the plugins needed."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)

    def run(*arguments):
        plugins = "-p", "syrupy", "-p", "tracer"
        return pytester.runpytest_subprocess(*plugins, *arguments, timeout=120)

    return run
