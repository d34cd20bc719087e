import re
from contextlib import suppress

import pytest

import tracer
from tracer.navigation.cursor import Cursor
from tracer.navigation.jump import NavigationError
from tracer.navigation.predict.questions import Questions
from tracer.table import Table
from tracer.views.html import html_page
from tracer.views.html.lanes import lanes_data

HOSTILE = """</script><script>x()</script><img src=x><!--$data"""


@pytest.fixture(scope="module")
def pool():
    return Table(tracer.record("pool_example"))


def test_the_keys_walk_every_row_and_going_back_restores_it(browser, pool):
    browser.open(pool)
    lines, seen = pool.trace.header.sources[0].text.splitlines(), []
    for row in pool:
        assert browser.texts("#who, #what") == [row.who, row.what]
        assert browser.texts("#source .current") == lines[row.line - 1 : row.line]
        assert browser.texts("#output") == [pool.trace.state_at(row.last).output]
        jobs = [job for queue in row.moment.queues() for job in queue.jobs]
        assert browser.texts("#queues .job") == jobs
        assert len(browser.texts("#queues .call")) == len(row.moment.call_stack)
        tasks = dict(zip(browser.texts("#tasks dt"), browser.texts("#tasks dd"), strict=True))
        assert tasks.items() >= {task.name: task.words for task in row.moment.tasks()}.items()
        seen.append(browser.screen())
        browser.press("ArrowRight")
    state = dict(zip(browser.texts("#state dt"), browser.texts("#state dd"), strict=True))
    assert (state["peak"], state["finished"]) == ("2", "[b, c, d, a]")
    for screen in reversed(seen):
        assert browser.screen() == screen
        browser.press("ArrowLeft")


def test_buttons_rows_and_the_address_lead_to_a_row(browser, pool):
    position = browser.position
    browser.open(pool, "#5")
    assert (position(), len(browser.texts("tbody tr"))) == (5, len(pool))
    for selector, expected in [("#next", 6), ("tbody tr:nth-child(9)", 9), ("#back", 8)]:
        browser.click(selector)
        assert position() == expected
    for key, expected in [("End", len(pool)), ("Home", 1)]:
        browser.press(key)
        assert position() == expected


def test_light_and_dark_and_a_phone(browser, pool):
    def brightness():
        color = browser.value("getComputedStyle(document.body).backgroundColor")
        return int(re.findall(r"\d+", color)[0])

    browser.open(pool, width=360, scheme="dark")
    assert browser.value("document.documentElement.scrollWidth") == 360
    assert brightness() < 50
    browser.click("#theme")
    assert brightness() > 200


def test_the_programs_text_stays_text(browser, tmp_path):
    path = tmp_path / "<img src=x>.py"
    path.write_text(f"TEXT = {HOSTILE!r}\nx = 0\nx = TEXT\nprint(x)\nraise ValueError(x)")
    browser.open(Table(tracer.record(path)))
    browser.click("#findings button")
    assert browser.value("[document.scripts.length, document.images.length]") == [2, 0]
    assert browser.value("document.title") == "<img src=x>.py: a dry run"
    for selector in ("#source", "#state", "#output", "#findings", "#parameters", "#rows"):
        assert HOSTILE in browser.texts(selector)[0]


def test_nested_calls_show_as_a_call_stack(browser, pool):
    row = next(row for row in pool if "claims task 0" in row.what)
    browser.open(pool, f"#{row.position + 1}")
    assert browser.texts("#queues .call") == ["script", "pool", "worker#1"]


def test_a_lane_runs_in_the_rows_of_its_task(pool):
    lanes = {lane["name"]: lane["stretches"] for lane in lanes_data(pool)["lanes"]}
    for name in ("pool", "worker#1", "worker#2"):
        marks = [activity for length, activity, *_ in lanes[name] for _ in range(length)]
        assert [mark == "running" for mark in marks] == [row.who == name for row in pool]


def test_following_stops_where_the_stepper_does(browser, pool):
    row, cursor = next(row for row in pool if row.who == "worker#2"), Cursor(pool.trace)
    browser.open(pool, f"#{row.position + 1}")
    browser.press("f")
    cursor.go_to_row(row)
    with suppress(NavigationError):
        while True:
            cursor.arrive(cursor.adjacent_row_of_task(row.task, 1))
            browser.press("ArrowRight")
            assert browser.position() == cursor.row.position + 1
    assert "at index 3" in browser.texts("#what")[0]
    assert browser.texts("#next:disabled, #follow") == ["Next →", "Stop following worker#2"]


def test_search_finds_words_values_and_output(browser, pool):
    browser.open(pool)
    for text, expected in [
        ("CLAIMS", "1 of 4"),
        ("peak = 2", "1 of 1"),
        ("peak concurrency", "1 of 1"),
        ("nope", "0 found"),
    ]:
        browser.press("Home")
        browser.press("/")
        browser.send("Input.insertText", text=text)
        assert browser.texts("#matches") == [expected]
        if text == "CLAIMS":
            browser.press("Enter")
            assert "claims task 1" in browser.texts("#what")[0]
        browser.value("document.activeElement.blur()")


def test_predicting_asks_the_stepper_s_questions_and_hides_the_answers(browser):
    table, questions = Table(tracer.record("naive_queue")), Questions()
    browser.open(table, "#predict")
    browser.press("End")
    for row in table[:-1]:
        assert len(browser.texts("tbody tr:not(.spacer)")) == browser.position() == row.position + 1
        assert "fire" not in re.sub("Does it fire", "", browser.value("document.body.innerText"))
        if question := questions.after(table, row):
            assert browser.texts("#question p") == [question.text]
            assert bool(browser.texts("#queues .job")) != question.hides_queues
            browser.click(f".choice:nth-of-type({question.answer + 1})")
            assert browser.texts("#question p")[1] == question.reason
        browser.press("ArrowRight")
    assert re.fullmatch(r"([1-9]) of \1 right", browser.texts("#predict-mode")[0])
    browser.press("p")
    assert browser.shows("#findings summary")


def test_a_changed_parameter_shows_in_the_source_and_the_key_opens(browser):
    browser.open(Table(tracer.record("pool_example", {"limit": 1})))
    assert "LIMIT = 2 ◂ this run: 1" in browser.texts("#source li")
    browser.press("?")
    assert browser.shows("#terms")


@pytest.mark.parametrize("width", [390, 1200])
def test_what_is_needed_is_in_view_whatever_the_script_s_name(browser, tmp_path, width):
    path = tmp_path / f"{'long' * 30}.py"
    path.write_text(
        "import asyncio\n"
        "async def job(n):\n"
        "    await asyncio.sleep(1)\n"
        "    print(1 / (59 - n))\n"
        "async def main():\n"
        "    await asyncio.gather(*map(job, range(60)))\n"
        "asyncio.run(main())\n"
    )
    browser.open(Table(tracer.record(path)), "#55", width)
    assert browser.value("document.documentElement.scrollWidth") == width
    assert all(map(browser.shows, ["#run", "#search", "#theme", "#findings summary", "#next"]))
    browser.click("#next")
    browser.settle()
    for selector in ("#next", "#who", "#queues", "#source .current", "tr.current .what"):
        assert browser.shows(selector), selector
    assert browser.value("document.querySelector('td.what').getBoundingClientRect().right") < width
    browser.click("#tabs :nth-child(3)")
    assert browser.shows("#tasks .acting")
    assert browser.texts("#tasks .acting") == browser.texts("#who")


def test_a_long_table_keeps_few_rows_yet_scrolls_and_prints_whole(browser, record):
    table = Table(record("for n in range(1200):\n    print(n)"), "line")
    browser.open(table)
    browser.press("End")
    browser.settle()
    assert browser.position() == len(table)
    assert browser.shows("tr.current .what")
    assert browser.texts("#output")[0].endswith("1198\n1199\n")
    browser.value("scroller.scrollTop = scroller.scrollHeight / 2")
    browser.settle()
    middle = browser.value("document.elementFromPoint(30, 650).closest('tr').position")
    assert abs(middle - len(table) / 2) < 150
    assert len(browser.texts("tbody tr:not(.spacer)")) <= 400
    browser.value("dispatchEvent(new Event('beforeprint'))")
    browser.send("Emulation.setEmulatedMedia", media="print")
    assert browser.texts("td.number") == [str(row.position + 1) for row in table]
    assert browser.texts("#listing li") == table.trace.header.sources[0].lines
    assert browser.value("scroller.scrollHeight <= scroller.clientHeight + 1")


def test_the_page_grows_no_faster_than_the_run():
    def size(tasks):
        trace = tracer.record("pool_example", {"limit": tasks, "ticks": (1,) * tasks})
        return len(html_page(Table(trace, "tick")))

    small, medium, large = size(20), size(100), size(300)
    assert (large - medium) / 200 < 1.3 * (medium - small) / 80
