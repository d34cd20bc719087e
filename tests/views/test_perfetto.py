import json
from collections import defaultdict
from itertools import pairwise

import pytest

import tracer
from tracer.runner.program import example_names
from tracer.table import Table
from tracer.views.perfetto import perfetto_json


class Timeline:
    def __init__(self, trace):
        self.phases = defaultdict(list)
        for entry in json.loads(b"".join(perfetto_json(Table(trace))))["traceEvents"]:
            self.phases[entry["ph"]].append(entry)
        names = (entry for entry in self.phases["M"] if entry["name"] == "thread_name")
        self.tracks = {entry["tid"]: entry["args"]["name"] for entry in names}

    def slices(self, track):
        own = (entry for entry in self.phases["X"] if entry["tid"] == track)
        return sorted((round(e["ts"] * 1000), round((e["ts"] + e["dur"]) * 1000)) for e in own)

    def counter(self, name):
        return [entry["args"]["value"] for entry in self.phases["C"] if entry["name"] == name]


def test_the_pool_has_tracks_counters_and_arrows():
    timeline = Timeline(tracer.record("pool_example"))
    tracks = timeline.tracks
    assert {"worker#1", "worker#2", "a", "b", "c", "d"} <= set(tracks.values())
    assert timeline.counter("running") == [0, 1, 2, 1, 2, 1, 2, 1, 0]
    assert timeline.counter("len(finished)") == [0, 1, 2, 3, 4]
    assert timeline.counter("index of worker#2") == [1, 2, 3]
    ends = {entry["id"]: tracks[entry["tid"]] for entry in timeline.phases["f"]}
    arrows = {(tracks[entry["tid"]], ends[entry["id"]]) for entry in timeline.phases["s"]}
    assert {("a", "worker#1"), ("b", "worker#2"), ("d", "worker#2")} <= arrows


@pytest.mark.parametrize("example", example_names())
def test_slices_never_overlap_and_every_arrow_joins_two(example):
    timeline = Timeline(tracer.record(example))
    slices = {track: timeline.slices(track) for track in timeline.tracks}
    for own in slices.values():
        assert all(one[1] <= other[0] for one, other in pairwise(own))
    assert timeline.phases["s"]
    for start, finish in zip(timeline.phases["s"], timeline.phases["f"], strict=True):
        assert start["id"] == finish["id"]
        assert start["ts"] < finish["ts"]
        for end in (start, finish):
            assert any(a <= round(end["ts"] * 1000) < b for a, b in slices[end["tid"]])


def test_times_are_those_of_the_virtual_clock(record):
    trace = record("""
        from tracer.js import set_timeout
        set_timeout(lambda: print("late"), 2500)
        set_timeout(lambda: 1 / 0, 4000)
    """)
    moments = {entry["name"]: entry["ts"] for entry in Timeline(trace).phases["i"]}
    assert moments == pytest.approx({"late": 2_500_000, "error": 4_000_000}, abs=100)
