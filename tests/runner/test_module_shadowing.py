import subprocess
import sys

import pytest


@pytest.mark.parametrize("name", ["random", "queue", "difflib", "datetime", "msgspec", "os"])
def test_the_program_gets_the_module_that_python_would_give_it(
    tmp_path, record, plain_output, name
):
    library = __import__(name)
    (tmp_path / f"{name}.py").write_text("print('loaded')\nWHO = 'mine'")
    source = f"""
        import {name}
        def again():
            import {name} as same
            return same is {name}
        print(getattr({name}, "WHO", "the library's"), again())
    """
    assert record(source).output == plain_output(source)
    assert sys.modules[name] is library


def test_a_package_with_relative_imports(tmp_path, record):
    (package := tmp_path / "json").mkdir()
    (package / "__init__.py").write_text("def who():\n from .decoder import WHO\n return WHO")
    (package / "decoder.py").write_text("WHO = 'mine'")
    assert record("import json\nprint(json.who())").output == "mine\n"
    assert hasattr(sys.modules["json.decoder"], "JSONDecoder")


def test_what_tracer_imports_during_a_run_is_never_the_users(tmp_path, script):
    for name in ["random", "datetime", "uuid", "calendar", "time_machine"]:
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported by mistake')")
    path = script("import asyncio\nprint(asyncio.run(asyncio.sleep(1, 'slept')))")
    assert subprocess.check_output([sys.executable, "-m", "tracer", "run", path]) == b"slept\n"
