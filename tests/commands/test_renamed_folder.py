"""A client whose queue's folder is renamed under it."""

from tests.support.folder import wait_for

TELLS = 'echo "$TEAQUEUE_QUEUE" >> told; exec ./worker'


def rename(folder, name):
    folder.path = folder.path.rename(folder.path.with_name(name))


def test_a_relative_worker_goes_on_and_is_told_the_new_name(here):
    here.fill("a", "b")
    here.hold("a")
    before = here / "queue.txt"
    run = here.start("teaqueue", "run", here.script("tells", TELLS))
    here.reaches("started", 1)
    rename(here, "there")
    here.release("a")
    run.ends()
    assert here.lines("told") == [str(before), str(here / "queue.txt")]
    assert here.lines("done.txt") == ["a", "b"] and not before.parent.exists()


def test_a_client_finds_its_server_again_under_the_new_name(here, make_folder):
    elsewhere = make_folder("elsewhere")
    here.fill("a")
    server = here.server()
    client = elsewhere.client("-q", here / "queue.txt", elsewhere.script("tells", TELLS))
    here.reaches("done.txt", 1)
    server.interrupt()
    rename(here, "there")
    namesake = make_folder("here")
    namesake.fill("not ours")
    namesake.server()
    here.append("b")
    here.server()
    wait_for(lambda: here.lines("done.txt") == ["a", "b"])
    client.interrupt()
    assert elsewhere.lines("told")[1:] == [str(here / "queue.txt")] and not namesake.lines("done.txt")


def test_a_client_learns_of_an_ending_that_it_missed_through_a_symlink(here):
    here.fill("a")
    here.teaqueue("run", "./worker")
    (here / "current.txt").symlink_to("queue.txt")
    client = here.client("-q", "current.txt", "--exit-when-done", "./worker").says("Waiting for the server")
    client.freeze()
    here.start("teaqueue-server", "--exit-when-done").ends()
    assert "finished without this client" in client.thaw().ends().err
