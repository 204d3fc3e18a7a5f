"""Makes the manual's pictures from the running product: python -m docs.make_pictures [FOLDER]

With a FOLDER, it puts there a picture of every view instead, empty, busy and failing, to look through.
"""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from teaqueue import Queue
from tests.support.browser import chromium
from tests.support.folder import ROOT, wait_for
from tests.support.terminal import Terminal

EVERY_VIEW = len(sys.argv) > 1
OUT = Path(sys.argv[1]).resolve() if EVERY_VIEW else ROOT / "docs/images"
TOPICS = ("opening", "text files", "café culture", "lightning talks", "on queues", "closing")


def photograph(browser: Any, terminal: Terminal, name: str) -> None:
    console = Console(file=io.StringIO(), record=True, width=200)
    console.print(Text.from_ansi(terminal.screen("-e").rstrip("\n")))
    frame = "<pre style=\"display:inline-block;min-width:84ch;margin:0;padding:14px;font:13px/1.35 'DejaVu Sans Mono';"
    frame += 'background:{background};color:{foreground}">{code}</pre>'
    with browser.new_page(device_scale_factor=1.5) as page:
        page.set_content(console.export_html(theme=MONOKAI, inline_styles=True, code_format=frame))
        page.locator("pre").screenshot(path=OUT / f"{name}.png")


def browse(
    browser: Any,
    link: str,
    name: str,
    path: str,
    width: int = 1000,
    scheme: str = "light",
    height: int = 1000,
) -> None:
    with browser.new_page(viewport={"width": width, "height": height}, color_scheme=scheme) as page:
        page.goto(link)
        page.goto(page.url + path)
        page.screenshot(path=OUT / f"{name}.png")


def make_videos() -> None:
    subprocess.run(
        "ffmpeg -loglevel error -f lavfi -i testsrc=duration=6:size=640x360 -deadline realtime -f webm model",
        shell=True,
        check=True,
    )
    for number in range(120):
        Path(folder := f"day {number // 30 + 1}").mkdir(exist_ok=True)
        os.link("model", f"{folder}/{number % 30 + 1:02} {TOPICS[number % len(TOPICS)]}.webm")
    Path("day 1/07 unfinished upload.webm").write_bytes(b"not a video")
    os.symlink(ROOT / "worker_examples/transcode.sh", "transcode.sh")


def main() -> None:
    OUT.mkdir(exist_ok=True)
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        stack.enter_context(contextlib.chdir(folder))
        browser = stack.enter_context(chromium())
        os.environ |= {f"XDG_{kind}_HOME": folder for kind in ("CONFIG", "CACHE", "STATE")}
        os.environ["PATH"] = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
        make_videos()
        Queue().add_many([])
        names = ["queue.txt", *["urls.txt"] * EVERY_VIEW]
        Queue("urls.txt").add_many([])
        web = stack.enter_context(
            subprocess.Popen(["teaqueue", "web", "--port", "0", *names], stdout=subprocess.PIPE, text=True)
        )
        stack.callback(web.terminate)
        link = web.stdout.readline().strip() if web.stdout else ""
        terminal, top = (
            stack.enter_context(contextlib.closing(Terminal(folder, 84, rows))) for rows in (14, 28)
        )
        if EVERY_VIEW:
            browse(browser, link, "empty", "queues/queue.txt")
            Queue("urls.txt").add_many(["https://example.com/"])
        terminal.type("find . -name '*.webm' | sort > queue.txt")
        wait_for(lambda: terminal.screen().count("$") == 2)
        terminal.type("teaqueue run --port 0 -j3 ./transcode.sh")
        wait_for(lambda: Queue().status().done >= 45, 120)
        photograph(browser, terminal, "terminal")
        browse(browser, link, "dashboard", "queues/queue.txt")
        failed = "queues/queue.txt/line?line=./day 1/07 unfinished upload.webm"
        browse(browser, link, "line", failed, 800, "dark", 420)
        if EVERY_VIEW:
            top.type("teaqueue top queue.txt urls.txt")
            top.shows("Reasons")
            photograph(browser, top, "top")
            browse(browser, link, "overview", "", 600)
            browse(browser, link, "phone", "queues/queue.txt?state=failed", 380, "dark")
        Queue().stop()
        terminal.shows("To go on")


main()
