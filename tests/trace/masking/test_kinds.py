"""Each kind of secret, through real libraries too, and the ordinary text that must stay."""

import base64
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tracer.table import Table
from tracer.trace.file import decode, encode
from tracer.trace.masking import masked
from tracer.views.html import html_page

BODY = "Zq7Xw9Kp2Lm4Vb8N"
ODD = "Tq0ub4!wz"
"""Not a word, and not like a generated key either."""
WORD = "elephant"


def b64(data):
    return base64.urlsafe_b64encode(json.dumps(data).encode()).decode().rstrip("=")


def pem(lines, kind="RSA PRIVATE"):
    body = [base64.b64encode(bytes(range(n, n + 48))).decode() for n in range(lines)]
    return "\n".join(
        [f"-----BEGIN {kind} KEY-----", *body, "Zq7Xw9==", f"-----END {kind} KEY-----"]
    )


PREFIXES = ["sk-", "sk-ant-api03-", "sk-proj-", "sk_" + "live_", "ghp_", "github_pat_", "glpat-"]
PREFIXES += ["xox" + "b-1234-", "AIza", "hf_", "npm_", "pypi-", f"SG.{BODY}."]
TOKENS = {prefix: prefix + BODY * 2 for prefix in PREFIXES} | {
    "aws": "AK" + "IA" + BODY.upper(),
    "jwt": f"{b64({'alg': 'HS256'})}.{b64({'sub': 'someone'})}.{BODY}",
    "pem": pem(3),
    "long pem": pem(50, "PRIVATE"),
}


def file_of(trace):
    data = encode(trace)
    assert encode(decode(data)) == data
    return data.decode()


def assert_gone(secret, text):
    pieces = {run[at : at + 7] for run in secret.split() for at in range(len(run) - 6)}
    assert not [piece for piece in pieces if piece in text]


@pytest.fixture
def given(record, tmp_path):
    """Runs source with `x` read from a file, so that no name or literal gives the secret away."""

    def run(source, secret, **options):
        (path := tmp_path / "x").write_text(secret)
        return record(f"with open({str(path)!r}) as f: x = f.read()\n{source}", **options)

    return run


@pytest.mark.parametrize("kind", TOKENS)
def test_a_known_format_needs_no_name(given, record, kind):
    token = TOKENS[kind]
    trace = given("data = x.encode()\nprint('got', x, repr(x), [data])", token)
    assert_gone(token, file_of(trace))
    lines = "\n".join(map(repr, token.splitlines(keepends=True)))
    trace = record(f"if False:\n    use({token!r}, '''{token}''', ({lines}))\nend = 1")
    assert_gone(token, file_of(trace))
    assert masked(trace).header.sources[0].lines[-1] == "end = 1"
    assert len(masked(trace).header.sources[0].lines) == len(trace.header.sources[0].lines)


HELD = [
    "data = {'pass': %s}",
    "data = {'X-Service-Key': %s}",
    "data = [('Ocp-Apim-Subscription-Key', %s)]",
    "data = {'secrets': {'db': {'main': [%s]}}}",
    "auth = ('someone', %s)",
    "data = {'auth': ('someone', %s)}",
    "public_key_auth = ('someone', %s)",
    "command = ['psql', '--password', %s, '--verbose']",
    "def connect(auth): pass\nconnect(auth=('someone', %s))",
]
PRINTED = [
    "STRIPE_KEY=%s",
    'STRIPE_KEY="%s"',
    "export MAPS_KEY=%s && run",
    "psql --password %s --verbose",
    "psql --password=%s",
    "['psql', '--password', '%s']",
    "get(url, auth=('someone', '%s'))",
    '{"pass": "%s", "user": "someone"}',
    r'"{\"pass\": \"%s\"}"',
    "X-Service-Key: %s",
    "[(b'x-service-key', b'%s')]",
    "Cookie: theme=dark; session=%s",
    "Authorization: Bearer %s",
    "redis://:%s@host",
    "curl -u someone:%s --verbose",
    "curl -H 'Accept: a; b' 'http://h/?a=1&b=2' -su'someone:%s' --verbose",
    'curl --user "someone:%s"',
    "curl --proxy-user someone:'%s' -U a:b",
    "/usr/bin/curl http://h/ \\\n  -usomeone:%s",
    "Command '['curl', '--user', 'someone:%s', '--verbose']' failed",
    "password = blue %s",
]


@pytest.mark.parametrize("secret", [BODY, ODD, WORD])
@pytest.mark.parametrize("source", [*HELD, *(f"print({text!r})" for text in PRINTED)])
def test_a_held_value_is_masked_whatever_it_is(record, source, secret):
    source %= secret if source.startswith("print") else repr(secret)
    text = file_of(record(source))
    assert_gone(secret, text)
    assert all(word in text for word in re.findall("someone|--verbose|psql", source))


@pytest.mark.parametrize(
    "source", [*HELD, *(f"print({text!r} %% %s)".replace("%s", "%%s", 1) for text in PRINTED[:-1])]
)
def test_a_held_value_that_is_no_word_is_hunted(given, source):
    assert_gone(ODD, file_of(given(source % "x" + "\nprint('it is', x)", ODD)))


@pytest.mark.parametrize(
    "secret", ["hunter2", "correct horse battery", "qwrtzpsdfg", "do-not-leak"]
)
def test_what_counts_as_no_word(given, secret):
    assert masked(given("password = x\nprint('is', x)", secret)).output == "is [masked]\n"


@pytest.mark.parametrize(
    "word", ["required", "Postgres", "too short", "This field is required.", "too_short", "1234"]
)
def test_an_ordinary_word_is_masked_only_where_it_is_held(record, monkeypatch, word):
    monkeypatch.setenv("DB_PASSWORD", word)
    source = "errors = {'password': %r, 'email': %r}\nprint('email:', errors['email'])"
    trace = masked(record(source % (word, word)))
    assert trace.history("errors")[-1][1] == {"password": "[masked]", "email": word}
    assert trace.output == f"email: {word}\n"
    assert trace.header.sources[0].text == source % ("[masked]", word)


@pytest.mark.parametrize(
    "source",
    [
        "print('Invalid password: expected at least 8 characters')",
        "print('unexpected token: IDENTIFIER at line 3')",
        "print('usage: app [--password PASSWORD]; use --password to log in')",
        "print('pass: 12, fail: 0, password=None, password=***')",
        "results = {'pass': 12, 'fail': 0}",
        f"sort_key = 'created_at'; idempotency_key = {BODY!r}; h = {{'Idempotency-Key': {BODY!r}}}",
        "QUEUE_KEY = 'jobs:pending'; USER_KEY = 'user'; author = 'J. Smith-Jones'",
        "print('sk-learn-compatible-estimators', 'npm_config_user_agent_string')",
        f"print('task-{BODY * 2}')",
        f"print({pem(2, 'PUBLIC')!r})",
        "print('-----BEGIN " + "PRIVATE KEY-----', 'is how one starts')",
        "import os; print(os.environ['CACHE_KEY_PREFIX'])",
        "print('/get?key=user:1234&sort=a', '/get?a=1&key=photos/2024-01.jpg', '?key=item42')",
        f"print('key={BODY}', '/get?cache_key={BODY}')",
        "print('docker run -u www:www-data curlimages/curl', 'date -u +%H:%M')",
        "print('curl -s http://h/ | docker run -u 1000:1000 jq && curl -u someone http://h/')",
        "print('curl -u $USER:$PASS', '-u a:${X} -u a:<password> -u a:*** -u {user}:{word}')",
        "if False: run('curl -u someone:' + word + ' http://h/', f'-u a:{words[\"a\"]}')",
        "command = ['docker', 'run', '-u', 'www:www-data', 'shop', 'curl', 'http://h/']",
        "command = ['login', '--password-file', 'my-file.txt', '--password', '--verbose']",
    ],
)
def test_what_only_resembles_a_secret_stays(record, monkeypatch, source):
    monkeypatch.setenv("CACHE_KEY_PREFIX", "production-eu")
    trace = record(source)
    assert masked(trace) is trace


@pytest.mark.parametrize(
    "source",
    [
        "class C: pass\nc = C()\nc.key = x\ndict(headers={'X-Shop-Key': c.key}).clear()",
        "c = {'key': x}\nif False: get(auth=('someone', c['key'].encode()))",
        "import os\nif False: connect(password=os.environ['key'])",
    ],
)
def test_an_attribute_or_a_key_that_is_passed_on_as_a_secret(given, monkeypatch, source):
    if "environ" in source:
        monkeypatch.setenv("key", ODD)
    text = file_of(given(f"{source}\nkey = 'order-' + '1234'", ODD))
    assert_gone(ODD, text)
    assert "order-1234" in text


def test_the_value_of_an_option_that_is_appended_later(given):
    trace = masked(given("c = ['psql', '--password']\nc.append(x[::-1])\nc.append('shop')", WORD))
    assert trace.history("c")[-1][1] == ["psql", "--password", "[masked]", "shop"]


@pytest.mark.parametrize("text", ["<password>%s</password>", "the token is %s", "api_key %s"])
def test_a_generated_value_needs_only_a_mention_before_it(given, text):
    assert masked(given(f"print({text!r} % x)", BODY)).output == text % "[masked]" + "\n"


@pytest.mark.parametrize(
    "text", ["https://h/?key=%s&q=1", "/find?q=1&Key=%s", "?q=1&amp;key=%s", "curl -u %s: http://h"]
)
def test_a_generated_key_in_a_url_or_as_the_user(given, record, text):
    trace = masked(given(f"url = {text!r} % x\nprint(url, x)", BODY))
    assert trace.output == f"{text % '[masked]'} [masked]\n"
    assert_gone(BODY, file_of(record(f"if False: get({text % BODY!r})")))


@pytest.mark.parametrize("secret", [ODD, WORD])
@pytest.mark.parametrize(
    "source",
    [
        "c = ['curl', '-u', f'someone:{x[::-1]}', 'http://h/']",
        "c = 'sudo', '/usr/bin/curl', '--user', f'someone:{x[::-1]}', 'http://h/'",
        "c = ['curl']\nc += ['-u', f'someone:{x[::-1]}', 'http://h/']",
        "c = ['curl']\nc.append('-u')\nc.append(f'someone:{x[::-1]}')\nc.append('http://h/')",
    ],
)
def test_the_password_in_a_list_of_arguments_for_curl(given, source, secret):
    trace = decode(file_of(given(source, secret[::-1])).encode())
    assert list(trace.history("c")[-1][1][-2:]) == ["someone:[masked]", "http://h/"]


@pytest.mark.parametrize("command", ["['curl', x]", "[x, '--password']"])
def test_a_command_that_lies_deep_in_a_secret_container(given, command):
    assert_gone(ODD, file_of(given(f"secrets = {{'a': [{command}]}}", ODD)))


def test_the_password_for_curl_in_a_call_that_never_ran(record):
    source = "if False: run(\n  'curl',\n  url,\n  '-u',\n  'someone:%s',\n)"
    assert masked(record(source % "blue sky")).header.sources[0].text == source % "[masked]"


def test_a_variable_is_secret_only_in_the_function_that_passes_it_on(given):
    source = "def f(v): dict(password=v)\ndef g(v): pass\nf(x)\ng('order-1234')"
    assert [value for _, value in masked(given(source, ODD)).history("v")] == [
        "[masked]",
        "order-1234",
    ]


def test_code_that_a_traceback_quotes_stays(record):
    source = "try:\n    dict(password=db_word1)\nexcept NameError:\n"
    source += "    import traceback; traceback.print_exc()"
    assert masked(record(source)).header.sources[0].text == source


def test_the_file_says_nothing_of_a_secret_not_even_its_length(given):
    source = "password = x\nheaders = {'X-Api-Key': x.encode()}\nprint('with', x)"
    assert file_of(given(source, ODD)) == file_of(given(source, BODY * 9))
    assert file_of(given(source, BODY * 200)) == file_of(given(source, BODY[::-1] * 300))


@pytest.mark.parametrize("secret", [ODD, WORD])
@pytest.mark.parametrize("argv", ["--password %s", "--password=%s", "-p %s", "MAPS_KEY=%s"])
def test_argparse(record, argv, secret):
    source = """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("-p", "--password")
        parser.add_argument("settings", nargs="*")
        args = parser.parse_args()
        print(args, vars(args))
    """
    assert_gone(secret, file_of(record(source, argv=(argv % secret).split())))


@pytest.fixture
def server():
    """Its address, and the headers that it has received."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            received.append(str(self.headers))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{http.server_port}/", received
        http.shutdown()


@pytest.mark.parametrize("library", ["httpx", "requests"])
@pytest.mark.parametrize(
    "arguments",
    [
        "auth=('someone', x)",
        "headers={'X-Service-Key': x}",
        "headers={'Authorization': f'Bearer {x}'}",
    ],
)
def test_a_secret_that_only_a_library_is_given(given, server, monkeypatch, library, arguments):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    url, received = server
    source = f"import {library}\nreply = {library}.get({url!r}, {arguments})\n"
    trace = given(source + "print(reply.status_code, dict(reply.request.headers))", ODD)
    basic = base64.b64encode(f"someone:{ODD}".encode()).decode()
    assert ODD in received[0] or basic in received[0]
    assert masked(trace).output.startswith("204 {")
    assert_gone(f"{ODD} {basic}", file_of(trace) + html_page(Table(masked(trace))).decode())
