import subprocess
import sys

import pytest

COMMAND = """
import os, subprocess, sys
from tracer.restart import restart

if "AGAIN" not in os.environ:
    print("first")
    sys.platform = sys.argv[1]
    try:
        restart({**os.environ, "AGAIN": str(os.getpid())})
    finally:
        print("unwound")
print(sys.argv[2:], sys.flags.optimize, os.environ["AGAIN"] == str(os.getpid()))
sys.exit(7)
"""


@pytest.mark.parametrize("platform", sorted({sys.platform, "win32"}))
def test_the_command_starts_again_with_its_arguments_and_gives_its_status(platform):
    command = [sys.executable, "-O", "-c", COMMAND, platform, "two words"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.stdout == f"first\n['two words'] 1 {platform != 'win32'}\n"
    assert done.returncode == 7
