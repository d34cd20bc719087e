import errno
import os
import signal
import stat
import subprocess
import sys
import threading

import pytest

from tracer import TracerError
from tracer.trace.atomic import write_atomically


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old"
    path.write_bytes(b"old")
    return path


def test_a_new_file_obeys_umask(tmp_path):
    before = os.umask(0o027)
    try:
        write_atomically(tmp_path / "new", [b"a", b"b"])
    finally:
        os.umask(before)
    assert (tmp_path / "new").read_bytes() == b"ab"
    assert stat.S_IMODE((tmp_path / "new").stat().st_mode) == 0o640


def test_an_old_file_keeps_its_mode(old):
    old.chmod(0o600)
    write_atomically(old, [b"new"])
    assert (old.read_bytes(), stat.S_IMODE(old.stat().st_mode)) == (b"new", 0o600)


def test_a_link_is_followed(old):
    link = old.with_name("link")
    link.symlink_to(old.name)
    write_atomically(link, [b"new"])
    assert link.is_symlink()
    assert old.read_bytes() == b"new"


def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=write_atomically, args=(pipe, [b"new"]))
    writer.start()
    assert pipe.read_bytes() == b"new"
    writer.join()
    assert pipe.is_fifo()


def test_a_full_disk_leaves_the_old_file_and_nothing_else(old):
    def chunks():
        yield b"new"
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.raises(TracerError, match="cannot write .*old: No space left"):
        write_atomically(old, chunks())
    assert old.read_bytes() == b"old"
    assert list(old.parent.iterdir()) == [old]


def test_a_kill_while_writing_leaves_the_old_file(old):
    code = """
import os, signal, sys
from tracer.trace.atomic import write_atomically
def chunks():
    yield b"new" * 100_000
    os.kill(os.getpid(), signal.SIGKILL)
write_atomically(sys.argv[1], chunks())
"""
    assert subprocess.run([sys.executable, "-c", code, old]).returncode == -signal.SIGKILL
    assert old.read_bytes() == b"old"


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(TracerError, match="cannot write .*nowhere/new: No such file"):
        write_atomically(tmp_path / "nowhere" / "new", [])
