"""--slot-var: which value each slot gets."""

from collections import Counter

import pytest

from tests.support.gpus import Sweep

NAME = "CUDA_VISIBLE_DEVICES"
NOTE = f'echo "${NAME}" >> values; ./worker'


@pytest.fixture(autouse=True)
def no_gpus(monkeypatch):
    monkeypatch.delenv(NAME, raising=False)


@pytest.mark.parametrize(
    ("held", "flag", "slots", "values"),
    [
        (None, NAME, 3, ["0", "1", "2"]),
        ("4,6", NAME, 2, ["4", "6"]),
        ("GPU-8f3a, GPU-77c1,", NAME, 2, ["GPU-8f3a", "GPU-77c1"]),
        ("4,6,7", NAME, 2, ["4", "6"]),
        ("4,6", NAME, 5, ["4", "4", "4", "6", "6"]),
        ("4,6", f"{NAME}=2,3", 2, ["2", "3"]),
        ("", f"{NAME}=2", 2, ["2", "2"]),
    ],
)
def test_the_values_of_slots_that_run_at_once(here, held, flag, slots, values):
    here.fill(*range(slots))
    here.hold("all")
    here.env |= {} if held is None else {NAME: held}
    run = here.start("teaqueue", "run", "-j", slots, "--slot-var", flag, here.script("job", NOTE))
    assert Counter(here.reaches("values", slots)) == Counter(values)
    here.release("all")
    run.ends()


@pytest.mark.parametrize("held", ["", " , "])
@pytest.mark.parametrize(
    "command", [["teaqueue", "run"], ["teaqueue", "run", "--dry-run"], ["teaqueue-client"]]
)
def test_a_variable_that_is_set_but_empty_is_refused(here, held, command):
    here.fill("a")
    refused = here.start(*command, "--slot-var", NAME, "./worker", env={NAME: held}).ends(2)
    assert f"{NAME} is set but empty" in refused.err and not (here / ".teaqueue").exists()


@pytest.mark.parametrize("worker", [["./job", "{}"], ["--shell", "./job {}"]], ids=" ".join)
def test_a_line_with_several_slots_gets_all_their_values(here, worker):
    here.script("job", f'echo "$1 ${NAME}"')
    here.fill("one", "all #tq: slots=3", "again", "most #tq: slots=2")
    shown = here.teaqueue("run", "-j3", "--slot-var", f"{NAME}=7,5,3", *worker).out
    values = {line: found.split(",") for line, found in map(str.split, shown.splitlines())}
    assert values["all"] == ["7", "5", "3"]
    assert {line: len(set(found)) for line, found in values.items()} == {
        "one": 1,
        "all": 3,
        "again": 1,
        "most": 2,
    }


def test_a_value_that_two_of_a_lines_slots_share_is_named_once(here):
    here.fill("all #tq: slots=4")
    assert here.teaqueue("run", "-j4", "--slot-var", "GPU=4,6", "--shell", ": {}; echo $GPU").out == "4,6\n"


def test_slots_that_are_added_later_go_on_through_the_list(here):
    here.fill(*range(3))
    here.hold("all")
    run = here.start("teaqueue", "run", "--slot-var", f"{NAME}=4,6,7", here.script("job", NOTE))
    here.reaches("started", 1)
    here.teaqueue("jobs", "3")
    assert sorted(here.reaches("values", 3)) == ["4", "6", "7"]
    here.release("all")
    run.ends()


def test_a_sweep_on_two_clients_with_gpus_and_one_with_none(here):
    sweep = Sweep(here)
    server = here.server("--exit-when-done")
    with_gpus = ["--exit-when-done", "--has", "gpu", "--slot-var"]
    clients = [
        here.client("-j2", *with_gpus, NAME, *sweep.worker("small"), env={NAME: "4,6"}),
        here.client("-j3", *with_gpus, f"{NAME}=0,2,3", *sweep.worker("large")),
        here.client("-j2", "--exit-when-done", *sweep.worker("plain")),
    ]
    sweep.let_go_when_busy("small", "large", "plain")
    for process in (server, *clients):
        process.ends()
    sweep.check(small={"4", "6"}, large={"0", "2", "3"}, plain=set())
