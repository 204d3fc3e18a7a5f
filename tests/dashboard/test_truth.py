"""What is stale, stopped or over never looks live."""

import re

from playwright.sync_api import expect

from tests.support.dashboard import button, dashboard, fetch, link_of, needs_browser, press, row, tells, visit
from tests.support.folder import free_port, wait_for

pytestmark = needs_browser


def health(page):
    return page.locator("[data-health]")


def test_a_suspended_server_is_shown_as_such_and_holds_up_no_other(here, screen):
    for name in "abc":
        here.fill("one", name=name)
    _, _, remote = (here.server(name, "--port", "0") for name in "abc")
    here.teaqueue("pause", "-q", "a"), here.teaqueue("pause", "-q", "b"), here.teaqueue("pause", "-q", "c")
    host = f"localhost:{here.port('c')}"  # By its port, nothing shows that its process is stopped.
    visit(screen, link := dashboard(here, "a", "b", "--host", host), "")
    expect(health(screen)).to_have_text(["paused"] * 3)
    assert fetch(link, "/healthz") == "up\n"
    remote.freeze()
    expect(health(screen)).to_have_text(["paused", "paused", "not answering"])
    here.teaqueue("add", "-q", "a", "two")
    expect(screen.locator("[data-count=left]")).to_have_text(["2", "1"])
    assert fetch(link, "/healthz") == "down\n"
    metrics = fetch(link, "/metrics")
    assert f'teaqueue_up{{queue="{host}"}} 0.0' in metrics and 'teaqueue_up{queue="a"} 1.0' in metrics
    assert fetch(link, f"/queues/{host}/resume", b"").startswith("Nothing was done. No answer for")
    press(screen.get_by_role("link", name=host))
    expect(screen.locator("#lines")).to_contain_text("The lines cannot be shown")
    remote.thaw()
    expect(row(screen)).to_contain_text("one")
    expect(health(screen)).to_have_text("paused")


def test_when_the_server_goes_the_list_does_not_claim_to_be_empty(here, screen):
    here.fill("one")
    server = here.server()
    host = f"localhost:{here.port()}"
    visit(screen, dashboard(here, "--host", host), f"queues/{host}")
    button(row(screen), "Cancel").hover()
    server.crash()
    expect(screen.locator("#lines")).to_contain_text("The lines cannot be shown")
    expect(health(screen)).to_have_text(re.compile("unreachable|not answering"))


def test_a_restarted_dashboard_keeps_addresses_and_names_what_has_changed(here, make_folder, screen):
    (here / "sub dir").mkdir()
    here.fill("first", name="a.txt"), here.fill("second", "third", name=(odd := "sub dir/../b~%.txt"))
    port = free_port()

    def start(folder, *words):
        web = folder.start("teaqueue", "web", "--port", port, *words)
        return web, link_of(web)

    web, link = start(here, "--key-file", "key", "a.txt", odd)
    visit(screen, link, "")
    press(screen.get_by_role("link", name=odd))
    expect(screen.locator("body")).to_have_class("guarded")
    banner = screen.get_by_role("alert")
    web.freeze()
    expect(banner).to_contain_text("not answering")
    expect(health(screen)).to_be_hidden()
    web.crash()
    web, _ = start(here, "--key-file", "key", odd, "a.txt")
    expect(banner).to_be_hidden()
    press(button(row(screen, "second"), "Cancel"))
    tells(screen, "Cancelled")
    assert here.lines(odd) == ["third"]

    web.crash()
    other = make_folder("other")
    (other / "sub dir").mkdir()
    other.fill("third", name=odd)
    web, _ = start(other, "--key-file", here / "key", odd)
    expect(banner).to_contain_text("a queue in another folder")
    press(button(screen, "Pause"))
    tells(screen, "another folder")
    assert not other.status("-q", odd)["paused"]
    web.crash()
    start(here, odd)
    expect(banner).to_contain_text("needs the key")


def test_a_run_that_is_stopped_finished_or_resumed_says_so(here, screen):
    here.fill("bad one", "bad two", "slow", "a", "b", "c")
    worker = here.script(
        "work",
        'case $1 in bad*) echo "no such codec" >&2; exit 3;; slow) sleep 0.3;; esac; echo "$1" | ./worker',
    )
    server = here.server()
    visit(screen, link := dashboard(here))
    press(button(screen, "Pause"))
    expect(health(screen)).to_have_text("paused")
    server.terminate()
    expect(health(screen)).to_have_text("stopped and paused")
    here.teaqueue("resume")

    here.teaqueue("run", "--port", "0", "-j1", worker, "{}", code=1)
    visit(screen, link)
    expect(health(screen)).to_have_text("finished")
    assert (
        sum(
            int(bar.get_attribute("height"))
            for bar in screen.locator(".chart rect[height]:not([height='0'])").all()
        )
        == 6
    )
    expect(screen.locator(".reasons")).to_contain_text("2 lines exit 3: no such codec")
    expect(screen.locator("#failures")).to_contain_text("bad two")
    expect(screen.locator("#slowest")).to_contain_text("slow")

    here.append("d")
    here.hold("d")
    here.start("teaqueue", "run", "--port", "0", "-j1", worker, "{}")
    wait_for(lambda: "d" in here.lines("started"))
    here.counts(failed=2)
    expect(health(screen)).to_have_text("healthy")
