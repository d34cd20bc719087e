import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracer
from tracer import Trace
from tracer.trace.events import Output
from tracer.trace.file import decode, encode
from tracer.trace.masking import masked
from tracer.trace.masking.texts import secrets_in

SECRET = "zq7Xw9Kp2Lm4Vb8N"


def saved(trace, *secrets):
    """The trace as it comes back from a file that holds no five characters of any secret."""
    data = encode(trace)
    again = decode(data)
    assert encode(again) == data
    for secret in secrets or [SECRET]:
        pieces = {secret[at : at + 5] for at in range(len(secret) - 4)}
        assert not [piece for piece in pieces if piece in data.decode() + again.output]
    assert len(again) == len(trace)
    return again


def last(trace, name):
    return trace.history(name)[-1][1]


@pytest.fixture
def from_environment(record, monkeypatch):
    def run(source, secret=SECRET, **options):
        monkeypatch.setenv("SERVICE_TOKEN", secret)
        return record(f"import os, sys\ns = os.environ['SERVICE_TOKEN']\n{source}", **options)

    return run


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("x = s", "[masked]"),
        ("x = f'https://host/?q={s}&n=1'", "https://host/?q=[masked]&n=1"),
        ("x = {s: [(1, (s,))]}", {"[masked]": [(1, ("[masked]",))]}),
        ("x = []\nx.extend([s, s])", ["[masked]", "[masked]"]),
        ("x = {}\nx.update(a=s, b=s)", {"a": "[masked]", "b": "[masked]"}),
        ("x = {s: 1}\ndel x[s]", {}),
        ("x = s.encode()", b"[masked]"),
        ("x = ValueError(s)", "ValueError('[masked]')"),
        ("x = '-' * 90 + s + '-' * 5000", "-" * 90 + "[masked]…"),
        ("x = b'-' * 94 + s.encode() + b'-' * 5000", "b'" + "-" * 94 + "[masked]…"),
        ("x = ValueError('-' * 90 + s + '-' * 5000)", f"ValueError('{'-' * 90}[masked]'…)"),
        ("def f(x):\n    return x\nf(s)", "[masked]"),
    ],
)
def test_a_variable_of_the_environment_is_masked_in_values(from_environment, source, expected):
    assert repr(last(saved(from_environment(source)), "x")).replace(" 2]", "]") == repr(expected)


def test_in_output_findings_parameters_arguments_and_source(from_environment):
    source = f"NOTE = ''  # {SECRET}\nprint('is', s)\nprint(s, file=sys.stderr)\nraise KeyError(s)"
    trace = saved(from_environment(source, params={"note": SECRET}, argv=[f"-x{SECRET}"]))
    assert trace.output == "is [masked]\n"
    assert "[masked]" in trace.findings[0].message
    assert trace.header.parameters[0].written_value == "[masked]"
    assert trace.header.argv == ("-x[masked]",)
    assert "NOTE = ''  # [masked]" in trace.header.sources[0].text


def test_a_secret_that_is_printed_in_pieces(from_environment):
    source = "for i in range(0, 16, 2):\n    print(s[i:i + 2], end='')\n    print(file=sys.stderr)"
    assert saved(from_environment(source + "\nprint('!')")).output == "[masked]!\n"


def test_a_secret_that_needs_escapes(from_environment):
    source = "import json, urllib.parse as u\nprint(repr(s), json.dumps(s), u.quote(s), s.encode())"
    trace = saved(from_environment(source, "zq7Xw'\"\\é/\n9Kp2L"), "zq7Xw", "9Kp2L")
    assert trace.output == """'[masked]' "[masked]" [masked] b'[masked]'\n"""


def test_a_secret_that_is_a_number(from_environment):
    assert last(saved(from_environment("x = int(s)", "918273645"), "918273645"), "x") == "[masked]"


def test_a_variable_that_the_program_removes(from_environment):
    trace = from_environment("del os.environ['SERVICE_TOKEN']")
    assert last(saved(trace), "s") == "[masked]"


@pytest.mark.parametrize(
    "source",
    [
        "password = s",
        "DB_PASSWORD = s.encode()",
        "headers = {'Authorization': 'Bearer ' + s}",
        "headers = {}\nheaders['X-Api-Key'] = s",
        "headers = {}\nheaders.update(a=1, apiKey=s)",
        "headers = [(b'authorization', s.encode())]",
        "def login(user, password): pass\nlogin('someone', s)",
        "class C: pass\nc = C()\nc.client_secret = s",
        "from collections import namedtuple\nc = namedtuple('C', 'a b token')(1, 2, s)",
        "api_keys = []\napi_keys.append(s)",
        "passwords = {'someone': s}",
        "url = f'postgres://someone:{s}@host/db'",
        "print({'api_key': s}.__repr__())",
        'body = \'{"password": "%s"}\' % s',
        "print(f'GET /?access_token={s}&page=2')",
        "print('password:', s)",
        "print('X-Api-Key: ' + s)",
        "print('Authorization: Token ' + s)",
        "print('note: \"password=' + s + '\"')",
        "settings = f'[db]\\npassword = {s}\\n'",
        "settings = f'password = \"{s}\"'",
        "pwd = s",
        "token = s",
        "api_key_europe = s",
        "def call(token_for_billing): pass\ncall(s)",
        "def get_password(): return s\nget_password()",
        "def set_token(value): pass\nset_token(s)",
        "import types\ncredentials = types.SimpleNamespace(value=s)",
    ],
)
def test_a_string_under_a_telling_name_is_masked_everywhere(record, source):
    trace = record(f"s = bytes.fromhex('{SECRET.encode().hex()}').decode()\n{source}")
    assert last(saved(trace), "s") == "[masked]"


@pytest.mark.parametrize(
    "line",
    [
        "connect(password='{}')",
        "api_key: str = '{}'",
        "key = os.environ.get('API_KEY', '{}')",
        "config['secret'] = b'{}'",
        "headers = {{'Authorization': 'Bearer {}'}}",
        "def connect(host, *, token='{}'): pass",
        "ok = password == '{}'",
        "user, password = 'someone', '{}'",
        "password = '{}'.encode() if live else None",
        "password = SecretStr('{}')",
        "passwords = {{'someone': '{}'}}",
        "headers = {{'Authorization': 'Bearer ' + '{}'}}",
        "headers = {{'Authorization': f'{{scheme}} {}'}}",
        "headers = [('Authorization', 'Bearer {}')]",
        "request.add_header('X-Api-Key', '{}')",
        "parser.add_argument('-p', '--password', default='{}')",
        "get(url, auth=('someone', '{}'))",
        "get('https://host/?api_key={}')",
        'config = loads(\'{{"password": "{}"}}\')',
        "STRIPE_KEY = 'sk_live_{}'",
        "pass  # password = '{}'",
        "pass  # export API_KEY={}",
        "password = '\\x41{}'",
        "password = ('first part'\n'{}')",
        "private_key = '''first line\n{}\n'''",
    ],
)
def test_a_literal_that_never_ran_is_masked_and_lines_stay_in_place(record, line):
    trace = record(f"if False:\n    {line.format(SECRET)}\nend = 1")
    before, after = (t.header.sources[0].text.splitlines() for t in (trace, saved(trace)))
    assert after.index("end = 1") == before.index("end = 1")


def test_a_labelled_secret_with_punctuation(record):
    trace = record("print('DB_PASSWORD=' + '8N!#$bV4m'[::-1] + '-zq7Xw' + ' next')")
    assert saved(trace, "m4Vb$#!N8").output == "DB_PASSWORD=[masked] next\n"


def test_a_long_secret_of_which_only_the_start_was_recorded(record):
    trace = record("""
        private_key = 'BEGIN ' + 'ab' * 60 + 'zq7Xw'[::-1] * 500
        print(private_key, 'end')
    """)
    assert saved(trace, "wX7qz", "ababab").output == "[masked 2] end\n"


@pytest.mark.parametrize(
    "argv", [["--password", SECRET], [f"--api-key={SECRET}"], ["--key", SECRET]]
)
def test_an_argument_under_a_telling_name(record, argv):
    assert saved(record("", argv=argv)).header.argv[-1].endswith("[masked]")


def test_both_values_of_a_parameter(record):
    trace = record("API_KEY = 'Hj3Fd6Sa1Qw5'", {"api_key": SECRET})
    (parameter,) = saved(trace, SECRET, "Hj3Fd6Sa1Qw5").header.parameters
    assert parameter.value != parameter.default


@pytest.mark.parametrize("containers", [1, 30])
def test_a_secret_container_that_is_filled_many_steps_later(record, containers):
    trace = record(
        f"passwords = [[] for _ in range({containers})]\n"
        "inner = passwords[-1]\n"
        "for n in range(5000): m = n\n"
        "inner.append('tekcor'[::-1])"
    )
    assert last(saved(trace, "rocket"), "passwords")[-1] == ["[masked]"]


def test_many_secrets_stay_apart_as_keys(record):
    trace = record("users = {}\nfor n in range(99):\n  token = f'{n:x<9}'\n  users[token] = n")
    assert list(last(saved(trace, "xxxxx"), "users").values()) == list(range(99))


@pytest.mark.parametrize(
    "source",
    [
        "env = dict(os.environ)",
        "env = os.environ",
        "env = {**os.environ, 'MINE': 'stays visible'}",
        "print(os.environ)",
        "for name, value in os.environ.items():\n    print(name, value)",
    ],
)
def test_the_environment_is_never_dumped(record, monkeypatch, source):
    monkeypatch.setenv("HARMLESS_NAME", SECRET)
    data = encode(saved(record(f"import os\n{source}"))).decode()
    assert json.dumps(os.environ["PATH"])[1:-1] not in data
    assert data.count("stays visible") == 2 * source.count("stays visible")


def test_what_is_no_secret_stays(record, monkeypatch):
    monkeypatch.setenv("KEYTIMEOUT", "1")
    monkeypatch.setenv("SHORT_TOKEN", "seven77")
    monkeypatch.setenv("UNUSED_SECRET", SECRET)
    trace = record("""
        import os
        tokens = 5
        tokens = ["identifier", "whitespace"]
        key = cache_key = "user:12345678"
        password = ""
        password_prompt = "Enter your password: "
        fields = ["password", "username"]
        path = os.environ["PATH"]
        print("token=available", "token: identifier", "token: 2024-01-01", tokens)
        password_file, token_kind = "/run/secrets/db1", "identifier"
        def next_token():
            return "identifier"
        next_token()
        def connect(self):  # connect(password=self.password)
            password = input("Your password: ") or os.environ["DATABASE_PASSWORD"]
            return '{"password": "{password}"}', ("password", "username")
    """)
    assert masked(trace).header == trace.header
    assert masked(trace) is trace


@pytest.mark.parametrize(
    "source",
    [
        "for token in 'the internationalization of variable1'.split(): print('token:', token)",
        "current_token = 'IDENTIFIER'\nprint(current_token == 'continue')",
        "print(\"unexpected token: 'function'\")",
        "key = cache_key = 'customer00012'",
        "rows = sorted([], key=lambda row: row['sha256checksum'])",
        "tokenizer = 'cl100kbasemodel'",
        "pwd = '/home/someone'",
        "# print('token: ', value, 'and more')",
    ],
)
def test_what_is_only_named_like_a_secret_stays(record, source):
    trace = record(source)
    assert masked(trace) is trace


def test_the_state_of_a_lock_or_a_future_among_secrets_stays(record):
    trace = record("""
        import asyncio, types
        async def main():
            credentials = types.SimpleNamespace()
            credentials.lock, credentials.renewal = asyncio.Lock(), asyncio.Future()
            async with credentials.lock:
                credentials.renewal.cancel()
                await asyncio.sleep(1)
        asyncio.run(main())
    """)
    assert masked(trace) is trace


def test_labels_within_one_long_word_are_read_once():
    text = "|".join(f"token=word{n:06}" for n in range(1000))
    secrets = {text[start:end] for start, end in secrets_in(text)}
    assert secrets == {text.removeprefix("token=")}


@pytest.fixture(scope="module")
def pool():
    return tracer.record("pool_example")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from([SECRET, SECRET[:9], " ", "\n"])), st.sets(st.integers(0, 99)))
def test_output_is_masked_however_it_is_split(pool, words, cuts):
    text, cuts = "".join(words), [0, *sorted(cuts)]
    pieces = [Output(text[a:b]) for a, b in zip(cuts, [*cuts[1:], None], strict=True)]
    trace = Trace(pool.header, pieces, {"A_SECRET": SECRET})
    assert masked(trace).output == text.replace(SECRET, "[masked]")
