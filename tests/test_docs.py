"""Runs the commands that the manual shows, and compares what they print.

A page runs from top to bottom in one empty folder. A block that starts with `# name.py` or
`// name.ts` is written to that file. In a `console` block, `...` stands for any number of lines.
"""

import os
import re
import shutil
import subprocess
import sysconfig
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^( *)(```+)(\w*)\n(.*?)^\1\2$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)


def run(command, folder):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    return subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env={**os.environ, "PATH": path, "COLUMNS": "100", "NO_COLOR": "1", "PYTHONUTF8": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=120,
    ).stdout


def tidy(text):
    return "".join(f"{line.rstrip()}\n" for line in text.rstrip().splitlines())


def fits(shown, printed):
    lines = tidy(shown).splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line) for line in lines)
    return re.fullmatch(pattern, tidy(printed)) is not None


def follow(page, folder):
    """Each `tracer` command of a page, with the output shown and the output printed."""
    for _, _, language, body in BLOCK.findall(page):
        body = textwrap.dedent(body)
        if name := re.match(r"(?:#|//) (\w+\.(?:py|m?js|ts))\n", body):
            (folder / name[1]).write_text(body, encoding="utf-8")
        elif language == "console":
            parts = COMMAND.split(body)
            for command, shown in zip(parts[1::2], parts[2::2], strict=True):
                if re.match(r"(\w+=\S* )*tracer\b", command):
                    yield command, shown, run(command, folder)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "$ tracer" in page.read_text(encoding="utf-8")],
    ids=lambda page: page.name,
)
def test_commands_print_what_the_page_shows(page, tmp_path):
    if page.name == "javascript.md" and not shutil.which("node"):
        pytest.skip("there is no node on the PATH")
    commands = list(follow(page.read_text(encoding="utf-8"), tmp_path))
    assert commands, "the page's commands are in no console block"
    for command, shown, printed in commands:
        if not fits(shown, printed):
            assert tidy(printed) == tidy(shown), f"$ {command}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    ("shown", "printed", "expected"),
    [
        ("a\nb\n", "a  \nb", True),
        ("a\n...\nd\n", "a\nb\nc\nd\n", True),
        ("a\n...\nd\n", "a\nd\n", True),
        ("a\n...\nd\n", "a\nd\ne\n", False),
        ("a\n", "a\nb\n", False),
        ("a.\n", "ab\n", False),
        ("", "a\n", False),
    ],
)
def test_only_a_line_of_dots_stands_for_other_output(shown, printed, expected):
    assert fits(shown, printed) == expected
