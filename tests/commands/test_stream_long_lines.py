"""A stream worker that does not flush, on lines that are longer than its buffer."""

import sys


def test_the_wait_for_an_answer_that_sits_in_a_buffer_does_not_grow_with_each_line(here):
    """Each answer comes only with the next line. Were our patience taken for its slowness, this would take years."""
    here.fill(*(lines := [f"{number:09000}" for number in range(40)]))
    program = """import sys
held = ""
for line in sys.stdin:
    print(held + line[:10], end="", flush=True)
    held = line[10:]
print(held, end="")"""
    here.teaqueue("run", "--stream", sys.executable, "-c", program)
    assert here.lines("done.txt") == lines
