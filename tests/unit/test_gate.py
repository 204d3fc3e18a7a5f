"""The decisions of --memfree and --load, on a pretend host and clock, and the reading of cgroups."""

import contextlib
import subprocess
import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from teaqueue.client.gate.gate import Gate
from teaqueue.client.gate.load_limit import LoadLimit, Reading
from teaqueue.client.gate.memory import Memory, Room, worker_sizes
from teaqueue.client.gate.memory_limit import MemoryLimit
from teaqueue.core.resources import LOAD, SIZE, SLOT_VARIABLE, format_size
from teaqueue.errors import Refused

M, G = 1 << 20, 1 << 30
TICK = 0.125


class Host:
    """Each line is the seconds for which it waits, then grows to 1G and is busy, and then stays."""

    def __init__(self, total=64 * G, other_load=0):
        self.total, self.other_load = total, other_load
        self.now, self.running, self.most_used, self.most_busy = 0.0, {}, 0, 0

    def sizes(self):
        return {
            number: int(G * min(1, max(0, (self.now - began - wait) / grow)))
            for number, (began, wait, grow, _) in self.running.items()
        }

    def rooms(self):
        return [Room(self.total - sum(self.sizes().values()), self.total, "here")]

    def load(self):
        return Reading(self.other_load + sum(size > 0 for size in self.sizes().values()), lag=2.0)

    def run(self, limit, lines, slots=16):
        lines = list(enumerate(lines))
        while lines or self.running:
            while lines and len(self.running) < slots and not limit.obstacle(len(self.running), self.now):
                limit.note_start(self.now)
                number, line = lines.pop()
                self.running[number] = (self.now, *line)
            self.now += TICK
            self.most_used = max(self.most_used, sum(self.sizes().values()))
            self.most_busy = max(self.most_busy, self.load().load)
            self.running = {number: line for number, line in self.running.items() if sum(line) > self.now}
            assert self.now < 10_000
        return self


def seconds(least, most):
    return st.floats(least, most)


@given(st.lists(st.tuples(seconds(0, 8), seconds(0.1, 60), seconds(0, 20)), max_size=12), st.floats(1.1, 6))
def test_lines_that_grow_to_the_size_never_take_more_than_there_is(lines, gigabytes):
    host = Host(int(gigabytes * G))
    assert host.run(MemoryLimit(G, host.rooms, host.sizes), lines).most_used <= host.total


def test_a_line_that_has_grown_is_not_counted_twice():
    host = Host(int(3.5 * G))
    lines = [(0, 0.5, 2 + number % 3) for number in range(30)]
    host.run(MemoryLimit(G, host.rooms, host.sizes), lines)
    assert host.most_used == 3 * G and host.now < 1.15 * sum(map(sum, lines)) / 3


def test_with_room_for_all_they_start_at_once_and_no_process_is_looked_at():
    host = Host()
    assert host.run(MemoryLimit(G, host.rooms, lambda: 1 / 0), [(0, 1, 1)] * 16).now == 2


def test_all_slots_may_start_together_only_where_all_could_grow():
    host = Host(4 * G, other_load=1)
    for limit in (MemoryLimit(G, host.rooms, host.sizes), LoadLimit(5, host.load)):
        gate = Gate([limit], print)
        assert gate.has_room_for(4, 0, 0.0) and not gate.has_room_for(5, 0, 0.0)


def test_lines_that_stay_small_make_room_in_time():
    host = Host(int(1.5 * G))
    assert host.run(MemoryLimit(G, host.rooms, host.sizes), [(200, TICK, -TICK)] * 4).now < 240


def test_a_size_that_can_never_be_met_is_refused():
    rooms = [Room(G, 64 * G, "on this host"), Room(2 * G, 2 * G, "in this cgroup")]
    with pytest.raises(Refused, match="4G can never be met, since there is only 2G of memory in this cgroup"):
        MemoryLimit(4 * G, lambda: rooms, dict)


@given(st.lists(st.tuples(seconds(0, 1), seconds(0.1, 5), seconds(0, 5)), max_size=7), st.integers(0, 3))
@example([(0, 1, 0), (1, 1, 0), (0, 1, 2), (0, 1, 2), (0, 1, 2), (1, 0.25, 0)], 0)
def test_the_load_stays_within_its_limit(lines, other_load):
    host = Host(other_load=other_load)
    assert host.run(LoadLimit(4, host.load), lines).most_busy <= 4


def test_busy_lines_fill_the_load_and_idle_ones_leave_it_free():
    host = Host(other_load=1)
    assert host.run(LoadLimit(4, host.load), [(0, TICK, 1 - TICK)] * 30).now == 10
    host = Host()
    assert host.run(LoadLimit(4, host.load), [(100, TICK, -TICK)] * 16).now < 115


def test_quick_lines_take_up_the_load_that_others_have_given_up():
    host = Host(other_load=6)
    limit = LoadLimit(8, host.load)
    host.run(limit, [(0, TICK, 1)] * 4)
    host.other_load, host.most_busy = 0, 0
    assert host.run(limit, [(0, TICK, 1 + number % 3 / 4) for number in range(300)]).most_busy == 8


def test_a_client_that_can_start_nothing_says_so_once():
    host, said = Host(other_load=9), []
    gate = Gate([LoadLimit(4, host.load)], lambda _, text: said.append(text))
    assert all(gate.obstacle(1, now) for now in range(10)) and not said
    assert all(gate.obstacle(0, now) for now in range(10, 20))
    assert said == ["No line can start for now: the load is 9, and --load is 4."]


def rooms_in(folder, own, mount, groups):
    (folder / "cgroup").write_text(own)
    (folder / "mountinfo").write_text(f"1 0 0:1 / / rw - ext4 /dev/a rw\n{mount.format(folder)}\n")
    for path, files in groups.items():
        (folder / "a b" / path).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / "a b" / path / f"memory.{name}").write_text(f"{content}\n")
    return [(room.free, room.total) for room in Memory(str(folder)).rooms()[1:]]


def test_version_2_limits_at_each_level_count_and_their_cache_is_free(tmp_path):
    stat = "anon 5\nshmem 7\nfile 37\nactive_file 10\ninactive_file 20"
    groups = {
        "job": {"max": 1000, "high": "max", "current": 900, "stat": stat},
        "job/step": {"max": "max", "high": "max", "current": 100, "stat": stat},
        "job/step/task": {"max": 800, "high": 500, "current": 100, "stat": stat},
    }
    mount = "2 1 0:2 / {}/a\\040b rw shared:4 - cgroup2 cgroup2 rw"
    assert rooms_in(tmp_path, "0::/job/step/task\n", mount, groups) == [(130, 1000), (430, 500)]


def test_version_1_in_a_container_that_sees_only_its_own_group(tmp_path):
    stat = "total_active_file 10\ntotal_inactive_file 20\nhierarchical_memory_limit 600"
    groups = {"": {"limit_in_bytes": 9223372036854771712, "usage_in_bytes": 100, "stat": stat}}
    mount = "2 1 0:2 /docker/1 {}/a\\040b rw - cgroup cgroup rw,memory"
    assert rooms_in(tmp_path, "5:cpu:/\n4:memory:/docker/1\n0::/\n", mount, groups) == [(530, 600)]
    assert rooms_in(tmp_path, "4:memory:/elsewhere\n", mount, groups) == []


def test_a_workers_size_includes_its_children_and_other_children_of_ours_do_not_count():
    hold = ["sh", "-c", f"{sys.executable} -c 'held = b\"x\" * (64 << 20); print(flush=True); input()'; true"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with (
        subprocess.Popen(hold, start_new_session=True, **pipes) as worker,
        subprocess.Popen(hold, **pipes) as other,
    ):
        worker.stdout.readline(), other.stdout.readline()
        sizes = worker_sizes()
    assert 64 * M < sizes[worker.pid] < 100 * M and other.pid not in sizes


def test_a_host_without_cgroups_has_its_own_memory(tmp_path):
    (room,) = Memory(str(tmp_path)).rooms()
    assert 0 < room.free < room.total


@pytest.mark.parametrize(("text", "size"), [("512M", 512 * M), ("1.5g", 1536 * M), ("2 GiB", 2 * G), (G, G)])
def test_sizes(text, size):
    assert SIZE.read(text) == SIZE.read(format_size(size)) == size


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        *((SIZE, text) for text in ["", "4", "0G", "-1G", "1X", "lots", "1e9", "50%"]),
        *((LOAD, text) for text in ["", "0", "-1", "nan", "0%", "high"]),
        *((SLOT_VARIABLE, text) for text in ["", "1A", "A=", "A=0,,1", "A=0,", "=0", "TEAQUEUE_CLIENT"]),
    ],
)
def test_bad_values_are_refused(kind, text):
    with pytest.raises(Refused):
        kind.read(text)


@given(
    st.sampled_from([SIZE, LOAD, SLOT_VARIABLE]),
    st.from_regex(r"[0-9.]{1,5}[GM%]?|A=[01a, ]*", fullmatch=True),
)
def test_a_value_reaches_a_launched_client_as_it_was(kind, text):
    value = None
    with contextlib.suppress(Refused):
        value = kind.read(text)
    assert value is None or kind.read(kind.write(value)) == value
