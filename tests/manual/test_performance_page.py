"""The benchmarks and the page that they fill."""

import re

from benchmarks.__main__ import TABLES
from benchmarks.tables import PAGE, markdown, with_table


def test_the_benchmarks_replace_every_table_of_the_page_and_nothing_else():
    page = before = PAGE.read_text()
    for name in TABLES:
        page = with_table(page, name, markdown(iter([["new"], ["a|b"]])))
    assert re.findall(r"(?m)(?:^\|.*\n)+", page) == ["| new |\n|---|\n| a\\|b |\n"] * len(TABLES)
    assert re.sub(r"(?m)^\|.*\n", "", page) == re.sub(r"(?m)^\|.*\n", "", before)
