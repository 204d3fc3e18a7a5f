"""The dashboard, in a real browser and over plain HTTP."""

import http.client
import sys
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.support.dashboard import dashboard, needs_browser, row
from tests.support.folder import PATIENCE, wait_for
from tests.support.web import site

SCRIPT = "<script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'>\"&"


@needs_browser
def test_watch_retry_move_add_cancel_and_pause(here, page):
    here.fill("bad caf\udce9", "one", "two", "three", SCRIPT)
    here.hold("one", "two", "three")
    here.server(), here.client("--capture", "sh", "-c", 'echo "<b>said</b> $0"; ./worker', SCRIPT)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(link := dashboard(here))
    assert "key" not in page.url
    page.get_by_role("link", name="queue.txt").click()
    expect(page.locator("[data-count=failed]")).to_have_text("1")
    expect(row(page, "hacked").locator("a")).to_have_text(SCRIPT)

    row(page, "three").get_by_role("button", name="Move to top").click()
    page.mouse.move(0, 0)
    expect(page.locator("#lines li").first).to_contain_text("three")
    here.release("one")
    expect(page.locator("[data-count=done]")).to_have_text("1")
    assert here.reaches("started", 3)[1:] == ["one", "three"]

    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    page.get_by_label("Add lines").fill("new #tq: hold\nnewer")
    page.get_by_role("button", name="Add").click()
    expect(row(page, "newer")).to_be_visible()
    row(page, "hacked").get_by_role("button", name="Cancel").click()
    page.mouse.move(0, 0)
    expect(row(page, "hacked")).to_have_count(0)
    assert here.listed("--state", "waiting") == ["two", "new #tq: hold", "newer"]
    page.get_by_label("Search").fill("NEWER")
    page.keyboard.press("Enter")
    expect(page.locator("#lines li")).to_have_count(1)

    page.goto(page.url.partition("?")[0] + "?state=failed")
    row(page, "bad caf\\xe9").get_by_role("link").click()
    expect(page.locator("pre")).to_contain_text(f"<b>said</b> {SCRIPT}")
    assert page.evaluate("window.hacked") is None
    page.go_back()
    (here / "mended").touch()
    here.release("two", "three")
    row(page, "bad caf").get_by_role("button", name="Retry").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("[data-count=done]")).to_have_text("6")
    assert page.evaluate("window.hacked") is None and {urlsplit(url).netloc for url in requested} == {
        urlsplit(link).netloc
    }


@needs_browser
def test_paging_on_a_phone_in_the_dark(here, browser):
    here.fill(*(f"{number} {'long' * 60}" for number in range(120)))
    with browser.new_context(viewport={"width": 360, "height": 640}, color_scheme="dark") as context:
        page = context.new_page()
        page.goto(dashboard(here))
        page.get_by_role("link", name="queue.txt").click()
        page.get_by_role("link", name="Next").click()
        expect(page.locator("#lines li").first).to_contain_text("50 long")
        page.get_by_role("link", name="Last").click()
        expect(page.locator("#lines li")).to_have_count(20)
        page.wait_for_load_state()  # The rows are there before the style sheet is.
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(19, 23, 21)"


@needs_browser
def test_a_page_of_another_origin_cannot_act_with_the_users_cookie(here, page):
    here.fill("a")
    page.goto(dashboard(here))
    form = f'<form method="post" action="{page.url}queues/queue.txt/cancel?line=a"><button>Go</button></form>'
    with site(lambda *_: (200, form)) as (url, _):
        page.goto(url)
        page.get_by_role("button").click()
        expect(page.locator("body")).to_contain_text("own pages")
    assert here.lines() == ["a"]


def test_the_key_the_host_header_health_and_metrics(here):
    here.fill("a", "b")
    link = urlsplit(dashboard(here, "--key-file", "key"))
    key = (here / "key").read_text().strip()
    assert link.hostname == "127.0.0.1" and link.query == f"key={key}" and "token" not in key

    def ask(path, method="GET", **headers):
        connection = http.client.HTTPConnection(link.netloc, timeout=PATIENCE)
        connection.request(method, path, headers=headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()

    bearer = {"Authorization": f"Bearer {key}"}
    for path in (
        "/",
        "/queues/queue.txt",
        "/queues/queue.txt/line?line=a",
        "/metrics",
        "/static/page.js",
        "/?key=wrong",
        "/nothing",
    ):
        assert ask(path)[0] == ask(path, Authorization="Bearer the token of the tests")[0] == 401
    assert ask("/", Host="elsewhere.example", **bearer)[0] == 400
    assert (
        ask("/queues/queue.txt/pause", "POST")[0] == 401
        and ask("/queues/queue.txt/pause", **bearer)[0] == 405
    )
    assert ask("/queues/queue.txt/pause", "POST", Origin="http://elsewhere.example", **bearer)[0] == 403
    assert ask("/queues/queue.txt/pause", "POST", Cookie=f"teaqueue-{link.port}={key}")[0] == 403
    assert not here.status()["paused"] and ask("/queues/queue.txt/pause", "POST", **bearer)[0] == 200
    assert ask("/healthz") == (503, "down\n")
    here.server()
    wait_for(lambda: ask("/healthz") == (200, "up\n"))
    samples = [line for line in ask("/metrics", **bearer)[1].splitlines() if not line.startswith("#")]
    assert all(sample.startswith("teaqueue_") for sample in samples)
    assert {
        'teaqueue_lines{queue="queue.txt",state="waiting"} 2.0',
        'teaqueue_paused{queue="queue.txt"} 1.0',
    } <= set(samples)


def test_without_the_extra_it_says_how_to_install_it(here):
    program = "import sys; sys.modules['uvicorn'] = None; from teaqueue.cli.main import teaqueue; teaqueue()"
    assert "pip install '.[web]'" in here.start(sys.executable, "-c", program, "web").ends(2).err
