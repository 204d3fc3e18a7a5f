"""teaqueue launch ssh, against a real sshd on each of three hosts."""

import json
import os
import shutil
import subprocess

import psutil
import pytest

from tests.support.folder import ROOT, is_alive, needs, wait_for
from tests.support.hosts import needs_hosts

pytestmark = [needs_hosts, needs("ssh", "sshd", "ssh-keygen", root=True)]
BOXES = ["box1", "box2", "box3"]


@pytest.fixture
def launch(here, hosts, tmp_path):
    """The hosts have homes of their own, with no token."""
    here.shell("ssh-keygen -q -t ed25519 -N '' -f host_key; ssh-keygen -q -t ed25519 -N '' -f user_key")
    os.makedirs("/run/sshd", exist_ok=True)
    config = ""
    for number, name in enumerate(BOXES, 1):
        (home := tmp_path / name).mkdir()
        settings = {
            "HostKey": here / "host_key",
            "AuthorizedKeysFile": here / "user_key.pub",
            "StrictModes": "no",
            "PidFile": "none",
            "UsePAM": "yes",
            "PermitUserRC": "no",
            "SetEnv": f"HOME={home} BOX={name}",
        }
        options = [f"-o{key}={value}" for key, value in settings.items()]
        here.start(*hosts.on(number), shutil.which("sshd"), "-De", "-f", os.devnull, *options).says(
            "listening"
        )
        config += f"Host {name}\nHostName {hosts.addresses[number]}\n"
    config += (
        f"Host *\nIdentityFile {here / 'user_key'}\nIdentitiesOnly yes\nUserKnownHostsFile {here / 'known'}\n"
    )
    (here / "ssh_config").write_text(config + "StrictHostKeyChecking accept-new\nLogLevel ERROR\n")

    def start(*words):
        return here.start(*hosts.on(0), "teaqueue", "launch", "ssh", "-F", "ssh_config", *words)

    return start


def serve(here, hosts, *flags):
    return here.start(*hosts.on(0), "teaqueue-server", *flags).says("on 127.0.0.1")


def clients_in(here):
    found = psutil.process_iter(["cwd", "cmdline", "status"])
    return [p for p in found if p.info["cwd"] == str(here.path) and "--tethered" in (p.info["cmdline"] or ())]


def test_three_hosts_drain_a_queue_while_one_is_cut_off_and_comes_back(here, hosts, launch):
    first, second = [f"first {n}" for n in range(30)], [f"second {n}" for n in range(30)]
    here.fill(*first, *second)
    here.hold("all", *second)
    server = serve(here, hosts, "--lost-after", "3", "--exit-when-done")
    quick_to_notice = ["-oServerAliveInterval=1", "-oServerAliveCountMax=2", "-oConnectTimeout=2"]
    launcher = launch(
        *BOXES, *quick_to_notice, "-j2", "--exit-when-done", "--", "sh", "-c", "echo began on $BOX; ./worker"
    )
    wait_for(lambda: launcher.out.count("began") == 6)
    hosts.cut_off(2)
    launcher.says("Lost box2")
    server.says("will run again")
    here.release("all")
    here.reaches("done.txt", 28)
    hosts.mend(2)
    wait_for(lambda: launcher.out.count("box2: began on box2") >= 4)
    here.release(*second)
    server.ends(), launcher.ends()
    assert sorted(here.lines("done.txt")) == sorted(first + second) and here.lines() == []
    assert set(launcher.out.splitlines()) == {f"{box}: began on {box}" for box in BOXES}
    wait_for(lambda: not clients_in(here))


def test_a_client_that_is_signalled_is_started_again_and_stops_no_other_host(here, hosts, launch):
    here.fill("a", "b", "c")
    here.hold("all")
    server = serve(here, hosts, "--exit-when-done")
    launcher = launch("box1", "box2", "--exit-when-done", "--", "./worker")
    here.reaches("started", 2)
    clients_in(here)[0].terminate()
    launcher.says("Reconnecting")
    here.reaches("started", 3)
    here.release("all")
    server.ends(), launcher.ends()
    assert sorted(here.lines("done.txt")) == ["a", "b", "c"]


def test_a_sent_worker_gets_its_arguments_as_text_and_ctrl_c_leaves_nothing(here, hosts, launch, tmp_path):
    here.fill("a", "b")
    serve(here, hosts)
    (tmp_path / "work").mkdir()
    worker = here.script(
        "my job's",
        f"printf '[%s]' \"$@\" \"$PWD\" '%\\\\n'; echo; "
        f"env > {here.path}/env; echo $$ >> {here.path}/pids; exec sleep 300",
    )
    odd = ["$(touch oops)", "it's", "two\nrows", "back\\n\\c", "-j", "é"]
    launcher = launch("box1", "--send", "--workdir", tmp_path / "work", "--", worker, *odd)
    (pid,) = here.reaches("pids", 1)
    everything = " ".join(" ".join(found.info["cmdline"] or ()) for found in psutil.process_iter(["cmdline"]))
    assert os.environ["TEAQUEUE_TOKEN"] not in everything + (here / "env").read_text()
    launcher.interrupt()
    expected = "".join(f"[{word}]" for word in [*odd, tmp_path / "work", "%\\\\n"])
    assert launcher.out == "".join(f"box1: {row}\n" for row in expected.split("\n"))
    assert not is_alive(pid) and not list((tmp_path / "box1").glob(".teaqueue-worker*"))
    assert here.start(*hosts.on(0), "teaqueue", "list", "--state", "waiting").ends().out == "a\nb\n"


def test_a_host_without_teaqueue_and_one_that_is_down_are_named(here, hosts, launch):
    here.fill("a")
    serve(here, hosts)
    hosts.filter(2, incoming="tcp dport 22 reject with tcp reset")
    said = launch("box1", "box2", "--client", "/no/such/client", "--", "cat").ends(2).err
    assert "box1 has no teaqueue-client. Install" in said and "box2 cannot be reached" in said


def configure(here, *rows):
    (here / "ssh_config").write_text("\n".join([*rows, (here / "ssh_config").read_text()]))


def listening_ports(here, hosts, number):
    return sorted(
        row.split()[3] for row in here.start(*hosts.on(number), "ss", "-Hltn").ends().out.splitlines()
    )


def test_what_the_ssh_config_has_for_logins_by_hand_is_left_out(here, hosts, launch, tmp_path):
    here.fill("a")
    serve(here, hosts)
    before = [listening_ports(here, hosts, number) for number in (0, 1)]
    configure(
        here,
        f"LocalForward {here.port()} 127.0.0.1:22",  # The server has that port.
        "LocalForward 9000 127.0.0.1:22",
        "RemoteForward 9001 127.0.0.1:22",
        "ExitOnForwardFailure yes",
        "RemoteCommand tmux attach",
        "RequestTTY force",
        "ControlMaster auto",
        "ControlPersist 10m",
        f"ControlPath {tmp_path}/%n",
    )
    (tmp_path / "box1/.bashrc").write_text("printf welcome; printf notice >&2")
    launcher = launch("box1", "--quiet", "--exit-when-done", "--", "echo", "{}").ends()
    assert launcher.out == "box1: welcome\nbox1: a\n" and launcher.err == "box1: notice\n"
    wait_for(lambda: [listening_ports(here, hosts, number) for number in (0, 1)] == before)


def test_a_connection_that_the_user_has_open_is_used_and_left_as_it_was(
    here, hosts, launch, tmp_path_factory
):
    here.fill("a")
    serve(here, hosts)
    socket = tmp_path_factory.mktemp("s") / "100%"
    configure(
        here, f"ControlPath {socket}%", "LocalForward 9000 127.0.0.1:22", "RemoteForward 9001 127.0.0.1:22"
    )
    here.start(*hosts.on(0), "ssh", "-F", "ssh_config", "-MN", "box1")
    wait_for(lambda: socket.exists() and "127.0.0.1:9001" in listening_ports(here, hosts, 1))
    before = [listening_ports(here, hosts, number) for number in (0, 1)]
    (here / "user_key").unlink()  # As if each login took a second factor.
    assert launch("box1", "--exit-when-done", "--", "echo", "{}").ends().out == "box1: a\n"
    wait_for(lambda: [listening_ports(here, hosts, number) for number in (0, 1)] == before)


def test_a_jump_host_whose_connection_persists_does_not_keep_the_launcher(
    here, hosts, launch, tmp_path_factory
):
    here.fill("a")
    serve(here, hosts)
    socket = tmp_path_factory.mktemp("s") / "jump"
    shared = ["ControlMaster auto", f"ControlPath {socket}", "ControlPersist 5m", "LogLevel DEBUG"]
    configure(here, "Host box2", "ProxyJump box1", "Host box1", *shared)
    try:
        assert launch("box2", "--exit-when-done", "--", "printenv", "BOX").ends().out == "box2: box2\n"
    finally:
        here.start("ssh", "-F", os.devnull, "-S", socket, "-O", "exit", "box1").ends()


def test_a_host_that_allows_no_tunnel_is_named(here, hosts, launch):
    here.fill("a")
    serve(here, hosts)
    (here / "user_key.pub").write_text("no-port-forwarding " + (here / "user_key.pub").read_text())
    assert "box1 allows no tunnel" in launch("box1", "--", "cat").ends(2).err


def test_a_dry_run_shows_the_commands_without_the_token(here):
    here.fill("a")
    here.server()
    shown = here.teaqueue(
        "launch", "ssh", "--dry-run", "-j0", "--grace", "1m", "one", "two", "--", "job", "a b"
    ).out
    assert (
        shown.count(f":127.0.0.1:{here.port()} -- ") == 2
        and "--jobs=0..0 --grace=60.000000 -- job 'a b'" in shown
    )
    assert os.environ["TEAQUEUE_TOKEN"] not in shown
    assert "after --" in here.teaqueue("launch", "ssh", "one", "job", code=2).err


def test_the_remote_file_example(here, launch, hosts):
    (here / "bin").mkdir()
    here.script("bin/ssh", f'exec {shutil.which("ssh")} -F {here / "ssh_config"} "$@"')
    source = here / "it's $(a) file"
    source.write_text("content")
    here.fill(source, here / "missing")
    example = [ROOT / "worker_examples/remote_file.sh", "box1", ".upper", "tr", "a-z", "A-Z"]
    here.start(
        *hosts.on(0), "teaqueue", "run", *example, env={"PATH": f"{here / 'bin'}:{os.environ['PATH']}"}
    ).ends(1)
    assert [path.read_text() for path in here.path.glob("*.upper*")] == ["CONTENT"] and len(here.lines()) == 1


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (['{"k": "a"}', '{"k": "$b"}'], ["-n2", "--json", "--shell", "box1", "--", "echo '{k}' | cat > out"]),
        (["printf 'a ' > out", "echo '$b' >> out"], ["--shell", "box1"]),
    ],
)
def test_shell_code_and_batches_reach_the_hosts(here, hosts, launch, lines, words):
    here.fill(*lines)
    serve(here, hosts)
    assert "--shell" in launch("--dry-run", *words).ends().out
    launch("--exit-when-done", *words).ends()
    assert here.lines("out") == ["a $b"]


@pytest.mark.parametrize("flag", ["-T", "-n", "-tt"])
@pytest.mark.parametrize("after", ["", "; exit $?"], ids=["in the shell's place", "under the shell"])
def test_the_stdin_of_ssh_is_no_list(here, hosts, launch, flag, after):
    here.fill("old")
    command = f"cd {here.path}; {shutil.which('teaqueue')} run ./worker{after}"
    here.start(*hosts.on(0), "ssh", "-F", "ssh_config", flag, "box1", command, stdin=subprocess.PIPE).ends()
    assert here.lines("finished") == ["old"]


def test_tail_follows_a_line_on_another_host(here, hosts, launch):
    here.fill("a")
    here.hold("a", "all")
    serve(here, hosts)
    code = 'echo "first on $BOX"; while [ -e hold/a ]; do sleep 0.02; done; echo second >&2; ./worker'
    launcher = launch("box2", "--exit-when-done", "--", here.script("job", code))
    wait_for(lambda: "first" in launcher.out)
    tail = here.start(*hosts.on(0), "teaqueue", "tail", "-f", "a")
    wait_for(lambda: "first on box2\n" in tail.out)
    assert "second" not in tail.out
    here.release("a")
    wait_for(lambda: "second\n" in tail.out)
    here.release("all")
    launcher.ends()
    assert tail.out.count("first on box2") == 1


@pytest.mark.parametrize("is_sent", [False, True], ids=["in a shared folder", "sent along"])
def test_a_python_function_runs_on_the_hosts_and_its_values_come_back(here, hosts, launch, tmp_path, is_sent):
    here.fill(3, 4)
    (here / "tasks.py").write_text("import os\ndef square(n):\n    return [n * n, os.environ['BOX']]\n")
    serve(here, hosts, "--results", "results.jsonl")
    sending = ["--send", "--workdir", tmp_path / "box3"] * is_sent
    launch("--exit-when-done", "--json", "--call", "tasks:square", *sending, "box3").ends()
    rows = map(json.loads, here.lines("results.jsonl"))
    assert [row["result"] for row in rows] == [[9, "box3"], [16, "box3"]]
    assert not list((tmp_path / "box3").glob(".teaqueue-worker*"))


def test_the_flags_for_output_and_for_sharing_reach_the_hosts(here, hosts, launch, tmp_path):
    here.fill("a #tq: needs=gpu slots=2", "b #tq: needs=gpu slots=2")
    serve(here, hosts)
    (tmp_path / "box1/.bashrc").write_text("export GPU=4,6")
    sharing = ["-j2", "--has=gpu", "--slot-var=GPU", "--memfree=10M", "--load=10000%", "--exit-when-done"]
    job = here.script("job", 'echo "$GPU"; [ $# = 1 ] || echo "$1" > "$2"')
    # The list is the host's. Ours is of no account.
    here.env["GPU"] = ""
    assert (
        launch("box1", *sharing, "-k", "--tag", "--", job, "{}").ends().out == "box1: a\t4,6\nbox1: b\t4,6\n"
    )
    here.start(*hosts.on(0), "teaqueue", "add", "c").ends()
    launch("box1", *sharing, "--out", "made/{}.txt", "--", job, "{}", "{out}").ends()
    assert here.lines("made/c.txt") == ["c"]
