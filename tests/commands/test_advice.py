"""Each command that a message prints is pasted into a shell, and must act on the queue that was meant."""

import re

import pytest

from tests.support.folder import wait_for

# The queue's name, how the first command chooses it, and the environment of that command and of the pasted one.
PLACES = {
    "default": ("queue.txt", False, {}, {}),
    "another name": ("videos.txt", True, {}, {}),
    "spaces, elsewhere": ("my lists/it's.txt", True, {}, {}),
    "variable, exported": ("videos.txt", False, *[{"TEAQUEUE_QUEUE": "videos.txt"}] * 2),
    "variable, for one command": ("videos.txt", False, {"TEAQUEUE_QUEUE": "videos.txt"}, {}),
    "variable, overridden": ("queue.txt", True, *[{"TEAQUEUE_QUEUE": "decoy.txt"}] * 2),
}


class Place:
    def __init__(self, here, name, is_named, first_env, pasted_env):
        self.here, self.name, self.first_env, self.pasted_env = here, name, first_env, pasted_env
        self.flags = ["-q", name] * is_named
        (here / name).parent.mkdir(exist_ok=True)
        for decoy in ("queue.txt", "decoy.txt"):
            here.fill("decoy", name=decoy)

    def fill(self, *lines):
        self.here.fill(*lines, name=self.name)

    def teaqueue(self, verb, *words, code=0):
        return self.here.teaqueue(verb, *self.flags, *words, code=code, env=self.first_env)

    def paste(self, command, code=0):
        return self.here.shell(command, code=code, env=self.pasted_env)


@pytest.fixture(params=PLACES.values(), ids=PLACES.keys())
def place(here, request):
    return Place(here, *request.param)


def after(lead, text):
    return re.search(re.escape(lead) + ".*?: (teaqueue.*)", text)[1]


def test_what_a_run_with_failures_and_the_verbs_after_it_advise(here, place):
    place.fill(*(bad := [f"bad {number}" for number in range(7)]))
    told = place.teaqueue("run", "./worker", code=1).err
    assert place.paste(after("and 2 more lines", told)).out.splitlines() == bad
    assert place.name in place.paste(after("See", place.teaqueue("wait", code=1).err)).out
    place.first_env = place.first_env | {"COLUMNS": "200"}
    assert "bad 6" in place.paste(after("earlier run", place.teaqueue("top", "--failed").out)).out
    (here / "mended").touch()
    place.paste(after("To rerun them", told))
    assert here.lines("finished") == bad


def test_what_a_server_advises(here, place):
    place.fill("a")
    server = here.server(*place.flags[1:], env=place.first_env).says("To work on it")
    place.paste(after("To work on it", server.err).replace("WORKER", "--exit-when-done ./worker"))
    assert here.lines("finished") == ["a"]
    here.append("b", name=place.name)
    wait_for(lambda: here.status("-q", place.name)["waiting"])
    again = here.start("bash", "-c", after("To go on", server.interrupt().err), env=place.pasted_env)
    again.says(f"Serving {place.name} (1 waiting)")


def test_advice_about_a_queue_on_a_host(here, make_folder):
    here.fill("bad")
    here.server()
    here.client("--exit-when-done", "./worker").ends(1)
    (elsewhere := make_folder("elsewhere")).fill("decoy")
    told = elsewhere.teaqueue("wait", "--host", (host := f"localhost:{here.port()}"), code=1).err
    assert host in elsewhere.shell(after("See", told)).out


@pytest.mark.parametrize("choice", ["-q 'my videos.txt'", "-q ../here/'my videos.txt'", "--host localhost"])
def test_the_advice_of_status_reaches_the_queue_that_was_asked_about(here, choice):
    here.fill("wrong queue")
    here.fill("bad", "held #tq: oops", name="my videos.txt")
    here.server("my videos.txt")

    def follow(verb, rest=""):
        advice = here.shell(f"teaqueue status {choice}").out
        command = next(row[row.index(verb) :] for row in advice.splitlines() if verb in row)
        return here.start("bash", "-c", command.replace("WORKER", rest))

    follow("teaqueue-client", "--exit-when-done ./worker").ends(1)
    assert here.lines("started") == ["bad"]
    assert "bad" in follow("teaqueue history").ends().out and "oops" in follow("teaqueue list").ends().out
