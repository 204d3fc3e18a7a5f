"""A press does what it was aimed at, once, and the page says what came of it."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.dashboard import (
    button,
    centre_of,
    dashboard,
    fetch,
    needs_browser,
    press,
    press_at,
    row,
    slow_down,
    tells,
    visit,
)
from tests.support.folder import wait_for

pytestmark = needs_browser


def test_each_button_acts_on_its_own_copy_and_a_cancelled_one_returns_to_its_place(here, screen):
    here.fill("x", "a", "x", "b", "x #tq: priority=1", "c", "x")
    here.hold("all")
    here.server(), here.client()
    here.reaches("started", 1)
    here.teaqueue("pause")
    visit(screen, dashboard(here), "queues/queue.txt?state=waiting&search=x")
    press(button(row(screen).nth(0), "Cancel"))
    tells(screen, "Cancelled “x”.")
    assert here.lines() == ["x", "a", "b", "x #tq: priority=1", "c", "x"]
    press(button(screen, "Put back"))
    tells(screen, "Put back “x”.")
    assert here.lines() == ["x", "a", "x", "b", "x #tq: priority=1", "c", "x"]
    assert here.status()["cancelled"] == 0

    press(screen.locator("#tabs").get_by_role("link", name="running"))
    press(button(row(screen), "Stop and cancel"))
    tells(screen, "Stopped and cancelled")
    press(screen.locator("#tabs").get_by_role("link", name="waiting"))
    press(button(row(screen, "priority"), "Move to top"))
    tells(screen, "Moved")
    assert here.lines() == ["x #tq: priority=1", "a", "x", "b", "c", "x"]
    here.counts(running=0, waiting=6, cancelled=1)


@pytest.mark.parametrize(
    ("device", "latency", "gap"),
    [("page", 0, 100), ("page", 200, 250), ("phone", 0, 250), ("phone", 200, 100)],
)
def test_a_double_click_is_one_click(here, request, device, latency, gap):
    page = request.getfixturevalue(device)
    here.fill("r1", "r2", "a", "b", "c", "d")
    here.hold("all")
    here.server(), here.client("-j2", "./worker")
    here.reaches("started", 2)
    visit(page, dashboard(here))
    slow_down(page, latency)
    posted = []
    page.on("request", lambda sent: sent.method == "POST" and posted.append(sent.url))

    def twice(control, told):
        point = centre_of(control)
        # Timed by the page, since on a loaded machine our two presses could be seconds apart.
        page.evaluate(
            """([x, y, gap]) => { window.second = new Promise((done) => addEventListener("submit",
                () => setTimeout(() => done(document.elementFromPoint(x, y).closest("button")?.click()), gap),
                {once: true})) }""",
            [*point, gap],
        )
        press_at(page, point)
        page.evaluate("window.second")
        tells(page, told)

    twice(button(page, "Pause"), "Paused")
    expect(button(page, "Resume")).to_be_enabled()
    twice(button(row(page).nth(1), "Cancel"), "Cancelled “b”")
    twice(button(row(page).last, "Move to top"), "Moved “d”")
    page.get_by_label("Add lines").fill("new")
    twice(button(page, "Add"), "Added 1 line")
    press(page.locator("#tabs").get_by_role("link", name="running"))
    twice(button(row(page, "r1"), "Stop and cancel"), "Stopped and cancelled “r1”")
    assert len(posted) == 5 and here.lines() == ["d", "r2", "a", "c", "new"]
    here.counts(paused=True, running=1)


def test_a_press_shows_that_it_is_pending_and_one_whose_answer_is_lost_can_be_repeated(here, page):
    here.fill("a")
    visit(page, dashboard(here))
    held = []
    page.route("**/add?*", lambda route: held.append(route), times=1)
    page.get_by_label("Add lines").fill("new")
    button(page, "Add").click()
    expect(button(page, "Add")).to_have_attribute("aria-busy", "true")
    wait_for(lambda: page.title() and held)
    held[0].fetch(headers=held[0].request.all_headers() | {"origin": page.url.partition("/queues")[0]})
    held[0].abort()
    tells(page, "may or may not")
    assert here.lines() == ["a", "new"]
    button(page, "Add").click()
    tells(page, "Added 1 line")
    assert here.lines() == ["a", "new"]
    page.get_by_label("Add lines").fill("new")
    button(page, "Add").click()
    wait_for(lambda: page.title() and here.lines() == ["a", "new", "new"])


def test_a_replayed_request_or_an_old_page_takes_no_second_copy(here):
    here.fill("x", "x", "x")
    link = dashboard(here)
    form = re.search(r'action="([^"]*/cancel[^"]*)"', fetch(link, "/queues/queue.txt"))[1].replace(
        "&amp;", "&"
    )
    assert fetch(link, form, b"once=1") == "Cancelled “x”."
    assert fetch(link, form, b"once=1") == "That had been done already."
    assert (
        fetch(link, form, b"once=2")
        == "Nothing was done: “x” is no longer in the queue, or not where it was."
    )
    assert here.lines() == ["x", "x"]


def test_a_button_stays_under_a_resting_pointer_while_failures_appear_and_lines_start(here, page):
    here.fill("bad 1", "bad 2", "next", *(f"line {number}" for number in range(5)))
    here.hold("bad 1", "next")
    here.server(), here.client()
    here.reaches("started", 1)
    visit(page, dashboard(here))
    point = centre_of(button(row(page, "line 2"), "Cancel"))
    page.mouse.move(*point)
    here.release("bad 1")
    expect(page.locator("#panels")).to_contain_text("bad 2")
    expect(row(page, "next")).to_have_class("left")
    press_at(page, point)
    tells(page, "Cancelled “line 2”")


def test_cancelling_a_line_that_has_just_started_says_that_it_did_nothing(here, screen):
    here.fill("next")
    here.hold("all")
    here.server()
    screen.route(
        "**/queue.txt*",
        lambda route: route.abort() if "x-part" in route.request.headers else route.fallback(),
    )
    visit(screen, dashboard(here))
    here.client()
    here.reaches("started", 1)
    press(button(row(screen), "Cancel"))
    tells(screen, "Nothing was done: “next” has started.")
    expect(screen.locator("#notice")).to_have_class("bad")
    assert here.lines() == ["next"] and row(screen).get_attribute("class") is None


def test_a_tap_on_a_button_that_has_only_just_arrived_is_refused(here, phone):
    here.fill("a", "b", "c")
    visit(phone, dashboard(here))
    point = centre_of(button(row(phone).first, "Cancel"))
    phone.evaluate(
        """([x, y]) => new MutationObserver((_, observer) => {
            observer.disconnect();
            document.elementFromPoint(x, y).click();
        }).observe(document.querySelector(".rows"), {childList: true})""",
        point,
    )
    here.teaqueue("cancel", "a")
    tells(phone, "The page moved")
    assert here.lines() == ["b", "c"]


def test_the_keyboard_keeps_its_place(here, page):
    here.fill("a", "b", "c")
    visit(page, dashboard(here))
    button(row(page).nth(1), "Move to top").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    tells(page, "Cancelled “b”")
    expect(page.locator("[data-count=left]")).to_have_text("2")
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    expect(row(page).last.get_by_role("link")).to_be_focused()
    assert here.lines() == ["a", "c"]


def test_failures_are_grouped_and_retried_by_reason_and_a_backoff_is_left_alone(here, screen):
    here.fill("in/one.txt", "in/two.txt", "full", "in/later #tq: retries=1")
    worker = here.script(
        "fail",
        'echo "$1" >> started; case $1 in in/*) echo "cannot open $1";; *) echo "disk is full";; esac >&2; exit 3',
    )
    here.server("--backoff", "1h"), here.client(worker, "{}")
    here.counts(failed=3, delayed=1)
    here.teaqueue("pause")
    visit(screen, dashboard(here), "queues/queue.txt?state=failed")
    groups = screen.locator(".reasons li")
    expect(groups.first).to_contain_text("2 lines exit 3: cannot open {}")
    press(groups.nth(1).get_by_role("link"))
    expect(row(screen)).to_have_text([re.compile(r"full\s*exit 3: disk is full")])
    screen.go_back()
    press(button(groups.filter(has_text="cannot open"), "Retry these"))
    tells(screen, "2 lines will run again.")
    assert here.listed("--state", "failed") == ["full"]
    press(button(screen, "Retry all"))
    tells(screen, "1 line will run again.")
    here.counts(waiting=3, delayed=1)


def test_without_scripts_a_form_still_works_and_tells(here, browser):
    here.fill("a #tq: hold", "b")
    with browser.new_context(java_script_enabled=False) as context:
        visit(page := context.new_page(), dashboard(here), "queues/queue.txt?state=held")
        button(page, "Cancel").click()
        expect(page.locator("main")).to_contain_text("Cancelled “a”.")
        button(page, "Put back").click()
        expect(page.locator("main")).to_contain_text("Put back “a”.")
    assert here.lines() == ["a #tq: hold", "b"]


def test_slots_are_changed_beside_the_gpus_limits_and_barriers(here, screen):
    here.fill("a", "b", "c", "d", "train #tq: needs=tpu", "publish #tq: barrier")
    here.hold("all")
    here.server("--at-once", "3"), here.client("-j1", "--has", "gpu", "--slot-var", "GPU=4,5", "./worker")
    visit(screen, dashboard(here))
    expect(screen.locator("#clients")).to_contain_text(re.compile(r"has gpu.*--slot-var 4,5", re.DOTALL))
    expect(row(screen, "train")).to_contain_text("no client has tpu")
    screen.get_by_label("Slots on").fill("4")
    here.append("e")
    expect(screen.locator("[data-count=left]")).to_have_text("7")  # What was typed outlasts that.
    press(button(screen, "Set slots"))
    tells(screen, "now takes 4 slots")
    here.reaches("started", 3)
    limits = screen.locator("#limits")
    expect(limits).to_contain_text(
        re.compile(r"3 of 3 at once.*publish\s*barrier, waiting for 5 lines", re.DOTALL)
    )
    expect(screen.get_by_label("Slots on")).to_have_value("4")


def forms(link, state, verb):
    page = fetch(link, f"/queues/queue.txt?state={state}")
    return [form.replace("&amp;", "&") for form in re.findall(f'action="([^"]*/{verb}[^"]*)"', page)]


@pytest.mark.parametrize(("pressed", "between"), [((0, 1), "j bar end"), ((1, 0), "bar j end")])
def test_of_two_cancelled_copies_the_one_that_was_pressed_returns(here, pressed, between):
    here.fill("j", "bar", "j", "end")
    upper, _, lower, _ = forms(link := dashboard(here), "waiting", "cancel")
    fetch(link, upper, b""), fetch(link, lower, b"")
    rows = forms(link, "cancelled", "put-back")
    for row_number, lines in zip(pressed, (between, "j bar j end"), strict=True):
        assert fetch(link, rows[row_number], b"") == "Put back “j”." and here.lines() == lines.split()


def test_a_line_with_no_text_can_be_cancelled_and_options_that_are_added_as_text_say_so(here):
    here.fill("a", " #tq: barrier")
    (form,) = forms(link := dashboard(here), "held", "cancel")
    assert fetch(link, form, b"").startswith("Cancelled") and here.lines() == ["a"]
    assert "added as text" in fetch(link, "/queues/queue.txt/add", b"lines=b+%23tq:+hold")
