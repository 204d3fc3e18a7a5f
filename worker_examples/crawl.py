#!/usr/bin/env python3
"""Fetches the page whose URL is on stdin, and adds the pages of the same site that it links to.

teaqueue add http://localhost:8000/
teaqueue run -j4 --rate 20/s worker_examples/crawl.py
"""

import subprocess
import sys
from html.parser import HTMLParser
from urllib.parse import quote, urldefrag, urljoin, urlsplit
from urllib.request import urlopen


class Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (href := dict(attrs).get("href")):
            self.found.append(href.strip())


def main() -> None:
    url, links = sys.stdin.readline().strip(), Links()
    with urlopen(url, timeout=30) as page:
        if page.headers.get_content_type() == "text/html":
            links.feed(page.read().decode(page.headers.get_content_charset("utf-8"), "replace"))
        found = (quote(urldefrag(urljoin(page.url, link)).url, "%/:?&=@+,;~[]!$'()*") for link in links.found)
    if same_site := [link for link in found if urlsplit(link)[:2] == urlsplit(url)[:2]]:
        # The client has told us which queue, in TEAQUEUE_QUEUE or TEAQUEUE_HOST.
        subprocess.run(["teaqueue", "add", "--unique"], input="\n".join(same_site), text=True, check=True)
    print(url)


if __name__ == "__main__":
    main()
