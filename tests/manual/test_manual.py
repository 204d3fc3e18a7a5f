"""The manual is in step with the code and with itself, and no example in it goes untried."""

import re

import pytest

from tests.dashboard.test_reaching import NGINX
from tests.manual import reference, test_examples_here, test_examples_on_hosts
from tests.manual.pages import BLOCKS, PAGES, SECTIONS, anchor, blocks, spans

# Sections whose shell examples have a test of their own.
ELSEWHERE = {
    "README": "test_installing.py, and .ci/run for the command that runs the tests",
    "output#a-file-for-each-line": "test_installing.py",
    "habits#pueue": "test_habits.py",
    "managing#shell-completion": "test_examples_here.py",
}
# The same for examples in other languages. tests/faults/test_peers.py plays the conversation.
NOT_SHELL = {
    "CONTRIBUTING#adding-a-flag-or-a-line-option",
    "habits#rq",
    "line-options",
    "managing#adding",
    "protocol#a-conversation",
    "results#rows",
    "watching#from-another-machine",
    "workers#streams",
}
# These run the long tests and the benchmarks.
TOO_LONG = ("guarantees", "performance")
FLAGS_OF_OTHERS = {"--plus", "--joblog", "--qos", "--vfs-cache-mode"}


def test_the_command_reference_is_in_step_with_help():
    assert reference.PAGE.read_text() == reference.text(), "run: python -m tests.manual.reference"


def test_the_table_of_line_options_is_in_step_with_their_declaration():
    assert reference.OPTIONS_PAGE.read_text() == reference.options_text(), (
        "run: python -m tests.manual.reference"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, _, name in (link.partition("#") for link in re.findall(r"\]\(([^)]+)\)", page.read_text())):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if name:
            assert name in map(anchor, re.findall(r"(?m)^#+ (.*)", target.read_text()))


def test_every_shell_example_has_a_test():
    shown = {b.place for b in BLOCKS if b.language == "sh" and not b.place.startswith(TOO_LONG)}
    assert shown == {*test_examples_here.OUTCOMES, *test_examples_on_hosts.SECTIONS, *ELSEWHERE}


def test_every_other_example_has_a_test():
    shown = {
        b.place for b in BLOCKS if b.language != "sh" and not b.place.startswith(("commands", *TOO_LONG))
    }
    assert shown == {block.place for block in test_examples_here.PROGRAMS} | NOT_SHELL


def test_the_nginx_example_is_what_the_dashboard_is_tested_behind():
    (example,) = blocks("watching#from-another-machine", "nginx")
    assert "".join(example.split()) in "".join(NGINX.format(port=443, dashboard="127.0.0.1:8328").split())


def test_shell_examples_have_no_comments():
    """An interactive zsh would pass them on as arguments."""
    assert not [b.place for b in BLOCKS if b.language == "sh" and re.search(r"(?m)(^| )# ", b.code)]


def test_the_flags_that_the_text_names_exist():
    ours = set(re.findall(r"--[a-z-]+", reference.text()))
    unknown = {
        (place, flag)
        for place, text in SECTIONS.items()
        if not place.startswith(("habits", "performance", "CONTRIBUTING"))
        for flag in re.findall(r"--[a-z][a-z-]+", " ".join(spans(text)))
        if flag not in ours | FLAGS_OF_OTHERS
    }
    assert not unknown
