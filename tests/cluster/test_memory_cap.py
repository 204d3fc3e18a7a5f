"""--memfree and --load on a real kernel that has nothing else to do, and that kills what takes too much."""

import itertools
import sys

import pytest

from tests.support.folder import LONG
from tests.support.guest import needs_guest, run_in_guest

pytestmark = needs_guest

# It starts small, takes 20M in a second, and keeps that for a while.
GROW = f"""#!{sys.executable} -S
import sys, time
def note(word):
    with open(sys.argv[1], "a") as file:
        file.write(word + "\\n")
note("1")
time.sleep(0.5)
held = []
for _ in range(10):
    held.append(b"x" * (2 << 20))
    time.sleep(0.1)
time.sleep(2)
note("-1")
"""
# As Slurm does it, the limit is above the group that we are in.
CAPS = {
    "cgroup v2": """mount -t cgroup2 none /sys/fs/cgroup; cd /sys/fs/cgroup
        echo +memory > cgroup.subtree_control; mkdir -p job/step; echo +memory > job/cgroup.subtree_control
        echo 120M > job/memory.max; echo $$ > job/step/cgroup.procs; cd""",
    "cgroup v1": """mount -t cgroup -o memory none /sys/fs/cgroup; cd /sys/fs/cgroup
        mkdir -p job/step; echo 120M > job/memory.limit_in_bytes; echo $$ > job/step/cgroup.procs; cd""",
    "host": "",
}


def most_at_once(here, name):
    return max(itertools.accumulate(map(int, here.lines(name))))


@pytest.mark.parametrize("cap", CAPS if LONG else ["cgroup v2"])
def test_workers_that_grow_run_inside_a_cap_that_the_slots_alone_exceed(here, cap):
    here.script("grow", GROW)
    here.fill(*range(6), name="gated.txt")
    here.fill(*range(6), name="free.txt")
    with open(here / "large", "wb") as file:
        file.truncate(120 << 20)
    code = f"""{CAPS[cap]}
        exec 9< large; cat <&9 > /dev/null  # The cache now fills the cap, and must not count as used.
        teaqueue run -q gated.txt -j6 --memfree 26M ./grow gated {{}}
        grep oom_kill /proc/vmstat > kills
        teaqueue run -q free.txt --memfree 1G true || echo $? > refused
        teaqueue run -q free.txt -j6 ./grow free {{}} || true
        grep oom_kill /proc/vmstat >> kills"""
    log = run_in_guest(here, 512 if CAPS[cap] else 150, code)
    with_gate, without = (int(row.split()[1]) for row in here.lines("kills"))
    assert with_gate == 0 < without and here.lines("gated.txt") == []
    assert 2 <= most_at_once(here, "gated") < 6
    assert here.lines("refused") == ["2"] and "--memfree 1G can never be met" in log


@pytest.mark.skipif(not LONG, reason="set TEAQUEUE_LONG=1")
def test_a_client_waits_while_others_make_the_load_and_says_why(here):
    here.fill(*range(4))
    here.script("spin", "while [ ! -e calm ]; do :; done")
    code = """./spin & ./spin &
        teaqueue run -j4 --load 2 ./worker 2> said &
        until grep -q "No line can start" said; do sleep 0.5; done
        teaqueue status > status
        [ ! -e started ]
        touch calm
        wait"""
    run_in_guest(here, 256, code)
    assert "and --load is 2" in (here / "status").read_text()
    assert sorted(here.lines("done.txt")) == ["0", "1", "2", "3"]
