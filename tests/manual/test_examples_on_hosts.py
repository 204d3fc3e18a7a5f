"""The manual's examples for several hosts work as typed, in bash and in zsh, with a real sshd and Slurm."""

import os
import shlex
import shutil
import socket

import pytest

from tests.cluster.test_slurm import cluster as cluster
from tests.cluster.test_ssh import launch as launch
from tests.manual.pages import blocks
from tests.manual.test_examples_here import text_of
from tests.support.folder import ROOT, needs, wait_for
from tests.support.hosts import Hosts, needs_hosts

pytestmark = [needs_hosts, needs("unshare", "gzip")]
needs_ssh = needs("ssh", "sshd", "ssh-keygen")
SECTIONS = [
    *(f"many-machines#{name}" for name in ("by-hand", "ssh", "slurm", "systemd", "containers")),
    *(f"recipes#hosts-without-{name}" for name in ("teaqueue", "shared-files")),
]
BOX = 3  # The host that has the queue. It is box3 too, so it has an sshd.


class NamedHosts(Hosts):
    """They know each other by name, and only box and Slurm's node have the folder `desk`."""

    def __init__(self, here, desk):
        super().__init__(4)
        names = [f"{self.addresses[0]} {socket.gethostname()}", f"{self.addresses[BOX]} box"]
        here.fill("127.0.0.1 localhost", *names, name="hosts")
        (here / "bin").mkdir()
        here.script("bin/ssh", f'exec {shutil.which("ssh")} -F {here / "ssh_config"} "$@"')
        self._for_all = (
            f"mount --bind {here / 'hosts'} /etc/hosts; mount --bind {here / 'bin'} /usr/local/sbin"
        )
        self._hiding = f"mount --bind {here / 'hold'} {desk.path}"

    def on(self, number):
        steps = [
            self._for_all,
            "PATH=/usr/local/sbin:$PATH",
            *[self._hiding] * (number in (1, 2)),
            'exec "$@"',
        ]
        return [*super().on(number), "unshare", "--mount", "sh", "-ec", "; ".join(steps), "sh"]


@pytest.fixture
def hosts(here, desk):
    network = NamedHosts(here, desk)
    yield network
    network.close()


@pytest.fixture
def type_on(desk, hosts, shell):
    return lambda number, code: desk.start(*hosts.on(number), *shell, code)


def test_by_hand(desk, type_on):
    desk.fill("a")
    serve, join = blocks("many-machines#by-hand")
    type_on(BOX, serve).says("Serving")
    client = type_on(
        0, "unset TEAQUEUE_TOKEN; " + join.replace("…", shlex.quote(os.environ["TEAQUEUE_TOKEN"]))
    )
    assert desk.reaches("done.txt", 1) == ["a"] and client.out == "transcode a\n"


@needs_ssh
def test_ssh(desk, launch, type_on):
    desk.fill("a")
    assert type_on(BOX, blocks("many-machines#ssh")[0] + "wait").ends().out.endswith(": transcode a\n")


@needs_ssh
def test_hosts_without_teaqueue_or_shared_files(desk, launch, type_on):
    type_on(
        BOX, 'for box in box1 box2; do ssh $box "! command -v teaqueue && ! test -e $PWD/a.log"; done'
    ).ends()
    with_results, with_files = blocks("recipes#hosts-without-shared-files")
    for code in (*blocks("recipes#hosts-without-teaqueue"), with_files):
        type_on(BOX, code + "wait").ends()
        for name in ("a.log", "b.log"):
            assert text_of(desk / f"{name}.gz") == text_of(desk / name)
            (desk / f"{name}.gz").unlink()
    desk.fill("a", "b")
    assert type_on(BOX, with_results).ends().out == "score a\nscore b\n"


@needs("slurmctld", "slurmd", "sbatch", "munged")
def test_slurm(desk, here, cluster, type_on):
    desk.env = here.env
    cluster("scontrol", "create", "PartitionName=gpu", "Nodes=ALL")
    submit, cancel = blocks("many-machines#slurm")
    desk.fill("a", "b")
    desk.hold("b")
    desk.script("train.sh", "./worker")
    session = type_on(0, submit + "wait")
    assert desk.reaches("done.txt", 1) == ["a"]
    desk.reaches("started", 2)
    job = wait_for(lambda: session.out).split()[-1]
    type_on(0, cancel.replace("JOB", job)).ends()
    wait_for(lambda: not cluster("squeue", "-h").out)
    type_on(0, "teaqueue stop").ends()
    session.ends()
    assert desk.lines() == ["b"]


def test_the_commands_in_the_containers(desk, type_on):
    """There is no Docker here, so this runs what comes after the image on two hosts."""
    docker = 'docker() { while [ "$1" != IMAGE ]; do shift; done; shift; "$@"; }\n'
    desk.fill("a")
    serve, join = blocks("many-machines#containers")
    type_on(BOX, docker + serve).says("Serving")
    client = type_on(0, docker + join)
    assert desk.reaches("done.txt", 1) == ["a"] and client.out == "worker a\n"


@needs("systemd-analyze")
def test_the_systemd_units_that_are_enabled(desk, shell):
    """No systemd runs here, so its verifier loads each unit in its place."""
    shutil.copytree(ROOT / "docs/systemd", os.path.expanduser("~/.config/systemd/user"))
    stand_ins = 'loginctl() { :; }; systemctl() { systemd-analyze --user verify "$4.service"; }\n'
    code = stand_ins + blocks("many-machines#systemd")[0]
    desk.env["XDG_RUNTIME_DIR"] = str(desk.path)
    assert desk.start(*shell, code).ends().err == ""
    loaded = desk.start(*shell, code, env={"SYSTEMD_LOG_LEVEL": "debug"}).ends().out
    assert f"WorkingDirectory: {os.path.expanduser('~/videos')}\n" in loaded and "--host box " in loaded
