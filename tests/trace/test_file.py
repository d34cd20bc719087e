import gzip
import json
import zlib

import pytest

import tracer
from tracer import Trace, TracerError
from tracer.trace.errors import CutShortWarning
from tracer.trace.events import Output, Set
from tracer.trace.file import decode, encode
from tracer.trace.file_limits import FileLimits
from tracer.trace.values import Group


@pytest.fixture(scope="module")
def pool():
    return tracer.record("pool_example")


def same(one, other):
    return one.header == other.header and one.events == other.events


def with_first_line(data, **changes):
    first, rest = data.split(b"\n", 1)
    return json.dumps(json.loads(first) | changes).encode() + b"\n" + rest


@pytest.mark.parametrize("name", ["a.trace.jsonl", "a.trace.jsonl.gz"])
def test_a_saved_trace_opens_as_it_was(pool, tmp_path, name):
    pool.save(tmp_path / name)
    loaded = tracer.load(tmp_path / name)
    assert same(loaded, pool)
    assert loaded.history("finished")[-1][1] == ["b", "c", "d", "a"]


def test_the_file_is_json_lines_with_a_header(pool):
    first, *steps = map(json.loads, encode(pool).splitlines())
    assert (first["format"], first["version"], first["steps"]) == ("dry-run-trace", 2, len(steps))
    assert "LIMIT = 2" in first["run"]["sources"][0]["text"]
    assert steps[0] == ["spawn", 0, "script", True]


def test_compression_adds_no_time_or_name(pool, tmp_path):
    pool.save(tmp_path / "one.gz")
    tracer.record("pool_example").save(tmp_path / "other.gz")
    packed = (tmp_path / "one.gz").read_bytes()
    assert packed == (tmp_path / "other.gz").read_bytes()
    assert packed[4:8] == bytes(4)
    assert gzip.decompress(packed) == encode(pool)


def test_values_keep_their_types(record):
    trace = record("x = [1, 1.0, True, -0.0, 2**70, float('nan'), b'b', '\\ud800', '\\u2028\\r']")
    shown = "[1, 1.0, True, -0.0, 1180591620717411303424, nan, b'b', '\\ud800', '\\u2028\\r']"
    assert repr(decode(encode(trace)).history("x")[-1][1]) == shown


def test_lines_longer_than_a_block_and_many_blocks(pool):
    long = Trace(pool.header, [*pool.events, Output("x" * 700_000), *[Output("y\n")] * 50_000])
    assert same(decode(encode(long)), long)
    assert same(decode(gzip.compress(encode(long))), long)


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: b"\n \n" + data.replace(b"\n", b"\n\r\n\t\n"),
        lambda data: data.rstrip(),
        lambda data: b"\n".join(json.dumps(json.loads(x)).encode() for x in data.splitlines()),
        lambda data: gzip.compress(data[:999]) + gzip.compress(data[999:]),
        lambda data: data.replace(b"\n", b"\r"),
    ],
    ids=["crlf", "bom", "blank lines", "no last line end", "spaces", "two gzip members", "cr"],
)
def test_a_trace_that_was_saved_again_opens_as_before(pool, resave):
    assert same(decode(resave(encode(pool))), pool)


def test_a_cut_anywhere_keeps_every_whole_step(pool):
    data = encode(pool)
    second_step = data.index(b'\n["run"')
    for size in range(second_step, len(data), 7):
        whole = data[: size + 1].count(b"\n") - 1
        cut = decode(data[:size])
        assert cut.events == pool.events[:whole]
        assert cut.header.missing == len(pool) - whole


def test_a_compressed_file_that_was_cut_keeps_what_can_be_unpacked(pool):
    packed = gzip.compress(encode(pool))[:-200]
    whole = zlib.decompressobj(31).decompress(packed).count(b"\n") - 1
    assert 0 < whole <= len(decode(packed)) <= whole + 1 < len(pool)


def test_a_cut_is_told_and_survives_saving(record, tmp_path):
    trace = record("x = 1\ny = 2\nraise ValueError")
    path = tmp_path / "cut.trace.jsonl"
    path.write_bytes(b"".join(encode(trace).splitlines(keepends=True)[:5]))
    for _ in range(2):
        with pytest.warns(CutShortWarning, match=f"first 4 of {len(trace)} steps"):
            cut = tracer.load(path)
        assert cut.findings[0].step == 3
        cut.save(path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: b"name,age\nx,1\n", "is not a trace"),
        (lambda data: b'{"traceEvents": []}', "is not a trace"),
        (lambda data: bytes(range(256)), "is not a trace"),
        (lambda data: b"[" * 100_000, "is not a trace"),
        (lambda data: data.decode().encode("utf-16"), "is in UTF-16"),
        (lambda data: data[:200], "was cut short in its header"),
        (lambda data: data[: data.index(b"\n") + 3], "cut short before its first step"),
        (lambda data: with_first_line(data, version=3, run=0), "format version 3.* up to 2"),
        (lambda data: with_first_line(data, run={"program": "", "sources": []}), "no source"),
        (lambda data: data + data.splitlines(keepends=True)[5], "more than its .* steps"),
        (lambda data: data.replace(b'["run",0]', b"<<<<<<< HEAD"), "damaged at line 3:"),
        (lambda data: b"\n\n" + data.replace(b'["run",0]', b'["run"]'), "damaged at line 5:"),
        (lambda data: gzip.compress(data)[:-8] + bytes(8), "is damaged: CRC"),
    ],
)
def test_what_cannot_be_read_gets_one_line(pool, spoil, message):
    with pytest.raises(TracerError, match=message) as raised:
        decode(spoil(encode(pool)))
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("limit", ["size", "line", "steps"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_limit_is_exact_and_names_its_flag(pool, limit, pack):
    data = encode(pool)
    needed = {"size": len(data), "line": data.index(b"\n"), "steps": len(pool)}[limit]
    assert same(decode(pack(data), FileLimits(**{limit: needed})), pool)
    with pytest.raises(TracerError, match=rf"limit of {needed - 1:,} .*\(--max-trace-{limit}\)"):
        decode(pack(data), FileLimits(**{limit: needed - 1}))


def test_nesting_that_views_could_not_walk_is_refused(pool):
    def nested(depth):
        value = "[" * 500
        for _ in range(depth):
            value = Group("tuple", (value,))
        return encode(Trace(pool.header, [*pool.events, Set(1, "x", value)]))

    assert len(decode(nested(100))) == len(pool) + 1
    with pytest.raises(TracerError, match="nests too deeply"):
        decode(nested(120))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(TracerError, match="cannot read .*gone.jsonl: No such file"):
        tracer.load(tmp_path / "gone.jsonl")
