"""A project is started by tracer as by Python, in an environment that the test lays out."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tracer as api
from tracer.cli.request import Request
from tracer.cli.rerun import rerun

SELF = """\
import sys
spec = sys.modules["__main__"].__spec__
print(__name__, __package__, spec and spec.name, sys.argv, sys.path[0])
"""
CLI = f"""\
from shop import stock
import paint
LIMIT = 2
def main():
    print(paint.red(stock.count(LIMIT)))
{SELF}
if __name__ == "__main__":
    main()
"""
COMMAND = """\
#!{}
import re
import sys
from {} import main
if __name__ == "__main__":
    sys.argv[0] = re.sub(r"(-script\\.pyw|\\.exe)?$", "", sys.argv[0])
    sys.exit(main())
"""
HOOK = """\
import importlib.util, sys
class Finder:
    def find_spec(name, path=None, target=None):
        if name == "shop":
            return importlib.util.spec_from_file_location(name, {!r})
sys.meta_path.append(Finder)
"""
SHOP = {"shop/__init__.py", "shop/cli.py", "shop/stock.py"}


def write(path, text=""):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def write_shop(folder):
    write(f"{folder}/shop/__init__.py", "print('shop')")
    write(f"{folder}/shop/__main__.py", "from .cli import main\nmain()")
    write(f"{folder}/shop/cli.py", CLI)
    write(f"{folder}/shop/stock.py", "def count(n):\n    return n * 10")


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch, in_empty_folder):
    """An environment inside the project, with a library, a server and two commands."""
    site, scripts = tmp_path / "app/env/site-packages", tmp_path / "app/env/bin"
    write(site / "paint/__init__.py", "class Colour: pass\ndef red(x):\n    return f'red {x}'")
    write(site / "serve/__init__.py", "def main():\n    import shop.cli\n    shop.cli.main()")
    write(site / "serve/__main__.py", f"{SELF}import serve\nserve.main()")
    for name, module in ("shop", "shop.cli"), ("serve", "serve"):
        write(scripts / name, COMMAND.format(sys.executable, module)).chmod(0o755)
    monkeypatch.setenv("PATH", str(scripts), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    monkeypatch.chdir("app")
    return site


@pytest.fixture
def traced(tracer):
    """Checks that a command prints what it does without tracer, and gives the files traced."""

    def run(command, *options):
        words = command.split()
        is_python = words[0] == "-m" or words[0].endswith(".py")
        plain = subprocess.check_output([sys.executable] * is_python + [*words, "-x"], text=True)
        result = tracer("run", *words, *options, "-o", "t.jsonl", "--", "-x")
        assert (result.stdout, result.stderr, result.returncode) == (plain, "", 0)
        return {source.path for source in api.load("t.jsonl").header.sources}

    return run


@pytest.mark.parametrize(
    ("command", "first"),
    [
        ("-m shop.cli", "shop/cli.py"),
        ("-m shop", "shop/__main__.py"),
        ("-m serve", "-m serve"),
        ("shop", "shop"),
        ("env/bin/serve", "serve"),
    ],
)
def test_each_launcher_traces_the_project(traced, monkeypatch, command, first):
    write_shop(".")
    monkeypatch.setenv("PYTHONPATH", os.getcwd(), prepend=os.pathsep)
    assert traced(command) == SHOP | {first}


@pytest.mark.parametrize(("marker", "folder"), [("pyproject.toml", "scripts"), ("notes", ".")])
def test_a_script_in_a_subfolder_of_a_src_layout(traced, monkeypatch, marker, folder):
    write_shop("src")
    write(marker)
    script = write("scripts/go.py", "import shop.cli").absolute()
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("src"), prepend=os.pathsep)
    monkeypatch.chdir(folder)
    assert traced(str(script)) == SHOP | {"go.py"}


def test_a_script_that_puts_its_parent_on_the_path(traced, monkeypatch):
    write_shop(".")
    write("scripts/go.py", "import sys; sys.path.append('..'); import shop.cli")
    monkeypatch.chdir("scripts")
    assert traced("go.py") == SHOP | {"go.py"}


@pytest.mark.parametrize("how", ["path", "hook"])
def test_an_editable_install_is_traced_wherever_it_is(traced, site, tmp_path, how):
    write_shop(far := tmp_path / "far away")
    if how == "path":
        write(site / "shop.pth", f"{far}\n")
        write(site / "sitecustomize.py", f"import site; site.addsitedir({str(site)!r})")
    else:
        origin = {"url": far.as_uri(), "dir_info": {"editable": True}}
        write(site / "shop-1.dist-info/direct_url.json", json.dumps(origin))
        write(site / "sitecustomize.py", HOOK.format(str(far / "shop/__init__.py")))
    assert traced("serve") == SHOP | {"serve"}
    assert traced("-m shop.cli") == SHOP


def test_a_folder_outside_the_project_is_a_library(traced, tmp_path, monkeypatch):
    write_shop(tmp_path / "far")
    write("go.py", "import shop.cli")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "far"), prepend=os.pathsep)
    assert traced("go.py") == {"go.py"}
    assert traced("shop") == SHOP | {"shop"}


def test_include_and_exclude(traced):
    write_shop(".")
    options = "--include paint --exclude shop --include shop.cli"
    assert traced("-m shop.cli", *options.split()) == {"shop/cli.py", "paint/__init__.py"}


def test_it_says_when_none_of_the_users_code_ran_traced(tracer, traced, site):
    write_shop(site)
    said = "None of your code ran traced"
    assert said in tracer("run", "shop").stderr
    assert said in tracer("table", "-m", "shop").stdout
    search = tracer("explore", "shop")
    assert (search.returncode, said in search.stderr) == (2, True)
    assert traced("shop", "--include", "shop") == SHOP | {"shop"}


def test_each_run_gets_fresh_excluded_code_and_libraries_built_on_included_ones(tracer, site):
    write(site / "brush.py", "from paint import Colour")
    write("tally.py", "seen = []")
    check = "assert brush.Colour is paint.Colour; tally.seen.append(1); print(tally.seen)"
    write("go.py", f"import brush, paint, tally\nN = 1\n{check}")
    result = tracer("diff", "go.py", "--n", "2", "--include", "paint", "--exclude", "tally")
    assert "Output is the same: 1 line" in result.stdout


@pytest.mark.parametrize("program", ["shop", "-m shop.cli"])
def test_the_flags_are_those_of_the_module_that_is_started(tracer, monkeypatch, program):
    write_shop(".")
    monkeypatch.setenv("PYTHONPATH", os.getcwd(), prepend=os.pathsep)
    assert tracer("run", "--limit", "3", *program.split()).stdout.endswith("red 30\n")
    assert rerun(Request(), program, {"LIMIT": "4"}).output.endswith("red 40\n")


def test_a_command_behind_a_shim_is_found_by_its_entry_point(tracer, site):
    write(site / "serve-1.dist-info/METADATA", "Name: serve\n")
    write(site / "serve-1.dist-info/entry_points.txt", "[console_scripts]\nserve = serve:main")
    write("env/bin/serve", "#!/bin/sh\nexit 9")
    write_shop(site)
    assert tracer("run", "serve", "--include", "shop").stdout.endswith("red 20\n")


def test_a_search_prints_a_command_that_replays(tracer):
    race = Path(api.__file__).with_name("examples") / "asyncio_race.py"
    write("bank/race.py", race.read_text())
    command = tracer("explore", "-m", "bank.race", "--include", "paint").stdout.splitlines()[-1]
    assert command.startswith("tracer step -m bank.race --include paint")
    assert tracer("run", *command.split()[2:]).returncode == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-m shop.clj", "there is no module 'shop.clj'"),
        ("-m shop/cli.py", "-m takes a module's name"),
        ("-m", "-m takes a module's name"),
        ("-m env", "env is a package with no __main__.py"),
        ("./shop", "Run it with -m shop"),
        ("sh", "sh is not a Python script"),
        ("other/bin/shop", "Install tracer there"),
        ("-m shop --include asyncio", "cannot include asyncio"),
        ("-m shop --exclude shop/stock.py", "--exclude takes the name that is imported"),
        ("-m shop --include paint --exclude paint", "both included and excluded"),
    ],
)
def test_a_wrong_launch_is_explained(invoke, words, message):
    write_shop(".")
    write("other/pyvenv.cfg")
    write("other/bin/shop", COMMAND.format(os.path.abspath("other/bin/python"), "shop.cli"))
    result = invoke("run", *words.split())
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr


@pytest.mark.parametrize("command", ["run", "step", "table", "explore", "diff"])
def test_a_misspelt_package_is_pointed_out_once(invoke, command):
    said = invoke(command, "pool_example", "--limit", "1", "--include", "htpx").stderr
    assert said.count("cannot find htpx") == 1
