"""Finding lines, and the page of each."""

import re
from urllib.parse import urljoin

from playwright.sync_api import expect

from tests.support.dashboard import button, dashboard, needs_browser, press, row, tells, visit

pytestmark = needs_browser


def test_a_running_line_shows_its_host_progress_and_live_output(here, screen):
    here.fill("talk", "after")
    here.python(
        "import os, time, teaqueue\n"
        "def handle(line):\n"
        "    teaqueue.current().progress(0.25, '<b>rendering</b>')\n"
        "    while not os.path.exists('go'): time.sleep(0.02)\n"
        "    return {'frames': 7}\n"
        "teaqueue.Queue().work(handle, results='results.jsonl')\n"
    )
    here.counts(running=1)
    visit(screen, link := dashboard(here), "queues/queue.txt/line?line=after")
    expect(screen.locator("#line")).to_contain_text("Lines ahead of it have the slots.")
    visit(screen, link, "queues/queue.txt?state=running")
    press(row(screen).get_by_role("link"))
    expect(screen.locator("#running")).to_contain_text(
        re.compile(r"on \S+ for \d+s\s+25%\s*<b>rendering</b>")
    )
    expect(button(screen, "Stop and cancel")).to_be_visible()
    (here / "go").touch()
    expect(screen.locator("#attempts")).to_contain_text(re.compile(r'Result\s*\{"frames": ?7\}'))
    expect(button(screen, "Redo")).to_be_visible()
    expect(screen.locator("#running section")).to_have_count(0)


def test_output_opens_at_its_end_follows_it_and_reads_as_in_a_terminal(here, screen):
    here.fill("a")
    here.hold("a")
    worker = here.script(
        "noisy",
        "seq 200 >&2; printf '\\033[31mred\\033[0m\\n' >&2\n"
        "while [ -e hold/a ]; do sleep 0.02; done; printf '10%%\\r99%%\\r' >&2; exit 1",
    )
    here.server(), here.client(worker, "{}")
    visit(screen, dashboard(here), "queues/queue.txt/line?line=a")
    for part, ending in (("#running", "200\nred"), ("#attempts", "red\n99%")):
        output = screen.locator(f"{part} pre")
        expect(output).to_have_text(re.compile(ending + "$"))
        expect(output.locator("span")).to_have_css("color", "rgb(242, 114, 107)")
        assert output.evaluate(
            """pre => { const [inner, outer] = [pre, pre.parentNode].map((each) => each.getBoundingClientRect());
                return inner.top < outer.top - 1000 && Math.abs(inner.bottom - outer.bottom) < 2 }"""
        )
        (here / "hold/a").unlink(missing_ok=True)


def test_a_cron_line_has_the_attempts_of_its_firings(here, screen):
    here.fill("bad tick #tq: cron='* * * * * *'")
    here.server(), here.client()
    visit(screen, dashboard(here), "queues/queue.txt?state=delayed")
    expect(screen.locator("#panels")).to_contain_text("bad tick")
    here.teaqueue("pause")
    for address in (
        screen.locator("#panels a").first.get_attribute("href"),
        "/queues/queue.txt/line?line=bad tick",
    ):
        screen.goto(urljoin(screen.url, address))
        expect(screen.locator("#attempts")).to_contain_text("exit 3")
        expect(screen.locator("#line")).to_contain_text("cron=")
        expect(screen.locator("#line").get_by_role("button", name="cancel")).to_be_visible()


def test_a_line_of_any_length_has_its_page_and_its_buttons(here, screen):
    long, twin = (f"bad {'é' * 6000} {ending}" for ending in ("one", "two"))
    here.fill(long, twin)
    here.teaqueue("run", "--port", "0", "./worker", code=1)
    visit(screen, link := dashboard(here))
    press(screen.locator("#panels").get_by_role("link").first)
    expect(screen.locator("h1")).to_have_text(twin)
    expect(screen.locator("#attempts")).to_contain_text("exit 3")
    press(button(screen, "Cancel"))
    tells(screen, "Cancelled “bad é")
    assert here.lines() == [long]
    visit(screen, link, "queues/queue.txt?state=cancelled")
    press(button(row(screen), "Put back"))
    tells(screen, "Put back")
    assert here.lines() == [long, twin]
    assert screen.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_one_search_covers_all_states_and_the_box_follows_back(here, screen):
    here.fill("talk done", "bad talk")
    here.teaqueue("run", "--port", "0", "./worker", code=1)
    here.append("talk caf\udce9", "talk cafe\u0301 #tq: hold", "other")
    visit(screen, dashboard(here))
    box = screen.get_by_label("Search")
    for typed, states in {
        "TALK ": ["waiting", "held", "failed", "done"],
        "caf\\xe9": ["waiting"],
        "caf\u00e9": ["held"],
    }.items():
        box.fill(typed)
        box.press("Enter")
        expect(row(screen).locator(".badge")).to_have_text(states)
    screen.go_back()
    expect(box).to_have_value("caf\\xe9")
    expect(row(screen).locator(".badge")).to_have_text(["waiting"])
    press(row(screen).get_by_role("link"))
    expect(screen.locator("h1")).to_have_text("talk caf\\xe9")
    screen.go_back()
    expect(box).to_have_value("caf\\xe9")


def test_on_a_phone_the_add_form_is_in_sight_and_a_tab_does_not_jump(here, phone):
    here.fill(*range(200), "kept #tq: hold")
    visit(phone, dashboard(here))
    expect(button(phone, "Add")).to_be_in_viewport(ratio=1)
    tab = phone.locator("#tabs").get_by_role("link", name="held")
    tab.evaluate("tab => scrollBy(0, tab.getBoundingClientRect().top - 100)")
    before = tab.bounding_box()
    tab.tap()
    expect(row(phone)).to_have_text([re.compile("kept")])
    assert tab.bounding_box() == before and phone.evaluate("scrollY") > 0


def test_the_last_page_of_a_queue_that_shrinks_still_has_lines(here, screen):
    here.fill(*(f"line {number:03}" for number in range(160)))
    visit(screen, dashboard(here), "queues/queue.txt?state=waiting&offset=150")
    expect(row(screen)).to_have_count(10)
    here.teaqueue("cancel", "--match", "line 0")
    expect(screen.locator("footer")).to_contain_text("51 to 60")
    expect(row(screen).last).to_contain_text("line 159")
