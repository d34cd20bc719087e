import pytest


@pytest.fixture
def suite(pytester, monkeypatch, tmp_path_factory):
    """Runs pytest on `pytester`'s files in a process of its own, with only the plugins needed."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("COLUMNS", "200")
    # Without bytecode, compiling would be most of each run.
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)

    def run(*arguments):
        plugins = "-p", "syrupy", "-p", "tracer"
        return pytester.runpytest_subprocess(*plugins, *arguments, timeout=120)

    return run
