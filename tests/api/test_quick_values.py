"""The values of lines so quick that they are reported together."""

import json
import subprocess
import sys

import pytest

from teaqueue import Queue

VALUES = [{"a": [1, None]}, "text", "two\nlines", None, "", b"a\0b", 7, "é" * 2000, b"bytes"]
COUNT = 1800


def value_of(line):
    """Each kind comes many times in a row, and then all in turn."""
    number = int(line)
    value = VALUES[(number // 100 if number < COUNT // 2 else number) % len(VALUES)]
    return (
        value | {"n": number} if isinstance(value, dict) else f"text {number}" if value == "text" else value
    )


def expected(line):
    value = value_of(line)
    return value.decode() if isinstance(value, bytes) else value


@pytest.mark.parametrize("options", [{}, {"no_history": True}, {"processes": True, "jobs": 2}], ids=str)
def test_each_line_has_its_own_value(tmp_path, options):
    (path := tmp_path / "queue.txt").write_text("".join(f"{n} #tq: id=job{n}\n" for n in range(COUNT)))
    with Queue(path) as queue:
        assert queue.work(value_of, exit_when_done=True, **options).done == COUNT
        for number in range(0, COUNT, 7):
            assert queue.get(f"job{number}").result == expected(number), number


def test_lines_that_are_retried_together_keep_their_attempts_and_values(tmp_path):
    tried = set()

    def second_time(line):
        if int(line) % 3 == 0 and line not in tried:
            tried.add(line)
            raise ValueError
        return [line]

    queue = Queue(tmp_path / "queue.txt")
    queue.add_many(map(str, range(300)))
    queue.work(second_time, retries=1, backoff=0, exit_when_done=True)
    done = [each for each in queue.history(output=True) if each.outcome == "done"]
    assert {each.line: (each.attempt, json.loads(each.stdout)) for each in done} == {
        str(n): (1 if n % 3 else 2, [str(n)]) for n in range(300)
    }


def test_map_keeps_little_for_each_item_that_is_a_dict(tmp_path):
    program = """
import tracemalloc
from teaqueue.api.mapping.items import Items
tracemalloc.start()
items = Items({"b": number, "a": 0} for number in range(5000))
print(tracemalloc.get_traced_memory()[0] // 5000)"""
    assert int(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)) < 600
