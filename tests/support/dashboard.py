"""Starting the dashboard, and using it as a person does."""

from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from playwright.sync_api import expect

from tests.support.folder import PATIENCE, needs, wait_for

needs_browser = needs("chromium")
DESKTOP = {"viewport": {"width": 1100, "height": 800}}
PHONE = {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True}
expect.set_options(timeout=PATIENCE * 1000)


def link_of(web):
    return wait_for(lambda: web.out.endswith("\n") and web.out.strip())


def dashboard(here, *words):
    return link_of(here.start("teaqueue", "web", "--port", "0", *words))


def visit(page, link, path="queues/queue.txt"):
    page.context.request.get(link)  # That leaves the cookie.
    page.goto(link.partition("?")[0] + path)


def fetch(link, path, data=None):
    """The text of the answer, whatever its status."""
    parts = urlsplit(link)
    headers = {"Authorization": f"Bearer {parts.query.removeprefix('key=')}"}
    try:
        with urlopen(Request(f"http://{parts.netloc}{path}", data, headers), timeout=PATIENCE) as reply:
            return reply.read().decode()
    except OSError as error:
        return error.read().decode()


def row(page, text=""):
    return page.locator("#lines .rows li", has_text=text)


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def centre_of(control):
    """Once it takes presses, and is on the screen."""
    expect(control).to_be_enabled()
    control.evaluate("control => control.scrollIntoView({block: 'center'})")
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def press_at(page, point):
    (page.touchscreen.tap if page.viewport_size == PHONE["viewport"] else page.mouse.click)(*point)


def press(control):
    (control.tap if control.page.viewport_size == PHONE["viewport"] else control.click)()


def tells(page, text):
    expect(page.locator("#notice")).to_contain_text(text)


def slow_down(page, milliseconds=400):
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    conditions = {"offline": False, "latency": milliseconds, "downloadThroughput": -1, "uploadThroughput": -1}
    session.send("Network.emulateNetworkConditions", conditions)
