"""The shortcuts of the prefilter, against a masking that visits every step."""

import os
import random

import pytest

from tracer import Trace
from tracer.trace import events as ev
from tracer.trace import masking
from tracer.trace.file import encode
from tracer.trace.masking import masked, prefilter
from tracer.trace.masking.walk import owner_of
from tracer.trace.values import Cut, Group, Literal, Opaque, Ref

SOURCE = """
def plain(a, b): pass
def get_token(a=0, b=0): pass
def connect(user, password): pass
def refill(rate, max_tokens): pass
def send(v1, v2): dict(password=v1)
plain(0, 0), get_token(), connect(0, 0), refill(0, 0), send(0, 0)
"""
MEMBER = "if False: dict(password=self.m1)"
NAMES = ["a", "v1", "v2", "m1", "m2", "key", "KEY", "author", "passed", "tokens", "token", "auth"]
SECRET_NAMES = ["password", "api_keys", "stripe_key", "pw#", "X-Api-Key", "--password"]
SECRET_NAMES += ["curl", "-u"]
TEXTS = ["ann", "#", "item ##", "a#@example.com", "the author", "passed", "http://h/#", "Ab#Cd#"]
SECRETS = [
    *(
        "the secret is Zq#Xw#Kp#Lm#",
        '{"pass": "hunter#"}',
        "a\npass = hunter#",
        "author pw hunter#",
    ),
    *("Zq#Xw#Kp#Lm#Vb#N", "QwRtZpsDfg", "########", "a\nZq#Xw#Kp#Lm#", "x://u:hunter#@host"),
    *(
        "password=hunter#",
        "token: Zq#Xw#Kp#Lm#",
        "Bearer Zq#Xw#Kp#Lm#Vb#Nx",
        "pw=\x0b#",
        "pw=\x1b#",
    ),
    *(
        "ya2#.Zq7Xw9Kp2Lm4Vb8NZq7Xw9",
        "ya29.Zq7Xw9Kp2Lm4Vb8NZq7Xw9",
        "pw=\x1b",
        "curl -u a:hunter#",
        "a:hunter#",
        "/?key=Zq#Xw#Kp#Lm#",
        "pw=\x0b",
    ),
]


class EveryStep(prefilter.Prefilter):
    def containing(self, *_, **__):
        return iter(range(len(self._events)))

    passing = containing

    def passing_among(self, _, steps):
        return iter(steps)

    def of_kind(self, kind):
        return [at for at, event in enumerate(self._events) if type(event) is kind]

    def owned_by(self, owners):
        return (at for at, event in enumerate(self._events) if owner_of(event) in owners)


def random_steps(rng, functions):
    """Steps from a few patterns, so that many differ only in their digits and their owners."""
    names = rng.sample(NAMES, 4) * 3 + rng.sample(SECRET_NAMES, rng.randrange(3))
    texts = rng.sample(TEXTS, 3) * 2 + rng.sample(SECRETS, rng.randrange(4))
    scopes, objects = [1], [2]

    def pick(patterns):
        return "".join(rng.choice("0129") if c == "#" else c for c in rng.choice(patterns))

    def value():
        text = pick(texts)
        rare = [Literal(repr(text.encode())), Opaque(f"E({text!r})"), Cut("str", text, 900)]
        rare += [Group("tuple", (pick(names), text)), Group("T", (text, 1), (pick(names), "b"))]
        rare += [int(pick(["9#######"])), None, Ref(rng.choice(objects))]
        return rng.choice([text, text, 7, Ref(rng.choice(objects)), rng.choice(rare)])

    def step(number):
        scope, target = rng.choice(scopes), rng.choice(objects)
        match rng.randrange(10):
            case 0:
                scopes.append(number)
                return ev.Call(number, rng.randrange(functions), (value(), value()), None)
            case 1:
                objects.append(number)
                shape = rng.choice(["list", "dict", "set", "object"])
                return ev.New(number, shape, shape, (pick(names), value()))
            case 2:
                return ev.Return(scope, value(), False)
            case 3:
                return ev.Splice(target, rng.randrange(3), 0, (value(),))
            case 4:
                return ev.Output(pick(texts) + "\n")
            case 5:
                edit = ev.Set(scope, pick(names), value())
                return rng.choice([ev.Batch(scope, (edit,)), ev.End(1, "returned", value())])
            case 6:
                return ev.Line(0, 1)
        return ev.Set(rng.choice([scope, scope, target]), pick(names), value())

    return [step(number) for number in range(10, rng.choice([30, 300]))]


@pytest.mark.parametrize("source", [SOURCE, SOURCE + MEMBER], ids=["variables", "members"])
def test_the_same_is_masked_as_by_a_visit_to_every_step(record, monkeypatch, source):
    header = record(source).header
    for seed in range(150):
        rng = random.Random(seed)
        trace = Trace(header, random_steps(rng, len(header.functions)))
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", {})
            patch.setattr(prefilter, "_CHUNK", rng.choice([7, 50]))
            patch.setattr(prefilter, "_SPARSE", rng.choice([1, 5, 100]))
            patch.setattr(prefilter, "_MOST_OUTLINES", rng.choice([10, 1000]))
            patch.setattr(masking, "FEW", rng.choice([0, 40]))
            events, data = masked(trace).events, encode(trace)
            patch.setattr(masking, "Prefilter", EveryStep)
            assert events == masked(trace).events, seed
            assert data == encode(trace), seed


def test_output_is_read_in_order_where_it_is_sparse_and_where_it_is_dense(record):
    source = "print('password:', end=' ')\nfor n in range(2000): m = n\n"
    trace = record(source + "print('2retnuh'[::-1])\nfor n in range(2000): print(n)")
    assert masked(trace).output.startswith("password: [masked]\n0\n")


@pytest.mark.parametrize(
    "source",
    ["KEY = %r[::-1]", "text = 'Bear' + 'er ' + %r[::-1]", "n = {'x://u:' + %r[::-1] + '@h': 1}"],
)
def test_a_secret_with_the_least_of_signs_is_found(record, source):
    secret = "Zq7Xw9Kp2Lm4Vb8Nx"
    assert secret.encode() not in encode(record(source % secret[::-1]))


@pytest.mark.parametrize("line", ["ghp_Zq7Xw9Kp2Lm4Vb8NZq7Xw9", "password: Zq7Xw9Kp2Lm4Vb8NZq7Xw9"])
def test_a_secret_that_is_only_ever_printed_a_few_letters_at_a_time(record, line):
    pieces = [line[at : at + 3] for at in range(0, len(line), 3)]
    trace = record("".join(f"print({piece!r}, end='')\n" for piece in pieces))
    assert (trace.output, masked(trace).output[-8:]) == (line, "[masked]")


def test_a_token_whose_parts_are_all_short(record):
    secret = "SG.Zq7Xw9Kp2Lm.4Vb8NZq7Xw9"
    assert secret.encode() not in encode(record(f"text = {secret[::-1]!r}[::-1]"))


def test_ordinary_steps_are_judged_once_for_each_outline(record, monkeypatch):
    source = """
        def get_token(tokens): return f"word{tokens}"
        for n in range(3000):
            author, passed = f"ann{n}@example.com", get_token(n)
    """
    trace, visits, step = record(source), [], masking.Walk.step
    monkeypatch.setattr(masking.Walk, "step", lambda *args: visits.append(1) or step(*args))
    assert masked(trace) is trace
    assert len(visits) < 100
