"""teaqueue launch slurm, against a real one-node Slurm in a network namespace."""

import json
import os
import socket

import pytest

from tests.support.folder import needs, wait_for
from tests.support.gpus import Sweep
from tests.support.hosts import needs_hosts

pytestmark = [needs_hosts, needs("slurmctld", "slurmd", "sbatch", "munged", root=True)]

CONFIG = """ClusterName=test
SlurmctldHost={node}({address})
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
ReturnToService=2
GresTypes=gpu
NodeName={node} NodeAddr={address} CPUs=4 Gres=gpu:5
PartitionName=main Nodes=ALL Default=YES State=UP
"""


@pytest.fixture
def cluster(here, hosts, tmp_path_factory):
    """Runs a command on the node, and waits for it."""
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "slurm.conf").write_text(
        CONFIG.format(node=socket.gethostname().split(".")[0], address=hosts.addresses[0], folder=folder)
    )
    # Any device will do for a pretend GPU. Slurm only numbers them.
    for number in range(5):
        (folder / f"gpu{number}").symlink_to(f"/dev/{('null', 'zero', 'full', 'random', 'urandom')[number]}")
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-4]\n")
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    here.env["SLURM_CONF"] = str(folder / "slurm.conf")
    files = [
        f"--{name}={folder}/munge.{name.partition('-')[0]}"
        for name in ("socket", "key-file", "pid-file", "seed-file")
    ]
    here.start("munged", "--foreground", "--force", *files)
    wait_for((folder / "munge.socket").exists)
    for daemon in ("slurmctld", "slurmd"):
        here.start(*hosts.on(0), daemon, "-D")

    def run(*words, code=0):
        return here.start(*hosts.on(0), *words).ends(code)

    wait_for(lambda: run("sh", "-c", "sinfo -h -o %t || true").out.strip() == "idle")
    yield run
    run("scancel", "--partition=main")
    wait_for(lambda: not run("squeue", "-h").out)


def launch(cluster, hosts, *words, code=0):
    return cluster("teaqueue", "launch", "slurm", "--advertise", hosts.addresses[0], *words, code=code)


def test_four_jobs_drain_a_queue_while_one_is_cancelled_and_the_server_restarts(here, hosts, cluster):
    lines = [f"line {number}" for number in range(40)]
    here.fill(*lines)
    here.hold("all")
    serve = [*hosts.on(0), "teaqueue-server", "--public", "--exit-when-done"]
    server = here.start(*serve).says("Serving")
    array = launch(
        cluster, hosts, "--jobs", "4", "--time", "10", "--parsable", "-p", "main", "./worker"
    ).out.strip()
    here.reaches("started", 4)
    assert os.environ["TEAQUEUE_TOKEN"] not in cluster("scontrol", "write", "batch_script", array, "-").out
    cluster("scancel", f"{array}_2")
    server.says("left")
    assert "will run again" not in server.interrupt().err
    server = here.start(*serve).says("joined", times=3)  # One that missed a short run would wait for another.
    here.release("all")
    assert "0 failed" in server.ends().err
    assert sorted(here.lines("done.txt")) == sorted(here.lines("finished")) == sorted(lines)
    wait_for(lambda: not cluster("squeue", "-h").out)


def test_slots_follow_the_allocation_and_pending_jobs_are_cancelled(here, hosts, cluster):
    here.fill(*range(6))
    here.hold("all")
    server = here.start(*hosts.on(0), "teaqueue-server", "--public", "--exit-when-done").says("Serving")
    worker = ["sh", "-c", 'printf "%s\\n" "$1" > argument; ./worker', "sh", "it's $(text)"]
    launch(cluster, hosts, "--cpus-per-task=3", "--jobs=5", "--requeue", "--capture", *worker)
    here.reaches("started", 3)
    server.says("joined with 3 slots")
    here.release("all")
    assert server.ends().err.count("joined") == 1 and here.lines("argument") == ["it's $(text)"]
    wait_for(lambda: not cluster("squeue", "-h").out)


def test_a_server_that_nodes_cannot_reach_is_caught_before_submitting(here, hosts, cluster):
    here.fill("a")
    assert "no server" in launch(cluster, hosts, "--jobs", "1", "cat", code=2).err
    server = here.start(*hosts.on(0), "teaqueue-server").says("Serving")
    assert "--public" in launch(cluster, hosts, "--jobs", "1", "cat", code=2).err
    server.interrupt()
    here.start(*hosts.on(0), "teaqueue-server", "--public").says("Serving")
    assert (
        "--advertise"
        in launch(cluster, hosts, "--jobs", "1", "--advertise", hosts.addresses[1], "cat", code=2).err
    )
    assert (
        "sbatch has failed" in launch(cluster, hosts, "--jobs", "1", "--partition", "none", "cat", code=2).err
    )
    shown = launch(
        cluster, hosts, "--dry-run", "--jobs", "2", "--gres", "gpu:1", "--exclusive", "-j1", "cat", "-n"
    ).out
    assert "--array=1-2 --gres=gpu:1 --exclusive gets" in shown and shown.endswith("--jobs=1..1 -- cat -n\n")
    assert cluster("squeue", "-h").out == ""


def test_n_is_sbatchs_and_ours_is_written_in_full(here, hosts, cluster):
    here.fill("name,size", "a,1", "b c,2")
    server = here.start(*hosts.on(0), "teaqueue-server", "--header", "--public", "--exit-when-done")
    server.says("Serving")
    assert "no column" in launch(cluster, hosts, "--jobs", "1", "echo", "{nmae}", code=2).err
    words = [
        "--jobs",
        "1",
        "-n",
        "1",
        "-k",
        "-j1",
        "--max-args",
        "2",
        "--shell",
        "./worker <<< x; printf '[%s]' {name} > out",
    ]
    shown = launch(cluster, hosts, "--dry-run", *words).out
    assert "--array=1-1 -n1 -k gets" in shown and "--max-args=2" in shown
    launch(cluster, hosts, *words)
    server.ends()
    assert (here / "out").read_text() == "[a][b c]"


@pytest.mark.parametrize("switch", ["--quiet", "--exclus"])
def test_a_switch_does_not_take_the_worker_for_its_value(here, hosts, cluster, switch):
    here.fill("a")
    server = here.start(*hosts.on(0), "teaqueue-server", "--public", "--exit-when-done").says("Serving")
    here.script("note", 'echo "[$1]" >> noted')
    refused = launch(cluster, hosts, "--jobs=1", "--no-such-switch", "./note", "./note", code=2)
    assert "unrecognized option" in refused.err
    launch(cluster, hosts, "--jobs=1", switch, "./note", "{}")
    server.ends()
    assert here.lines("noted") == ["[a]"]


def test_a_job_of_several_tasks_has_a_slot_for_each_of_their_cpus(here, hosts, cluster):
    here.fill("a")
    server = here.start(*hosts.on(0), "teaqueue-server", "--public", "--exit-when-done").says("Serving")
    launch(cluster, hosts, "--jobs=1", "-n", "2", "-c", "2", "./worker")
    assert "joined with 4 slots" in server.ends().err


def test_running_lines_get_their_grace_from_the_scancel_that_is_advised(here, hosts, cluster):
    here.fill("a", "b")
    here.hold("all")
    server = here.start(*hosts.on(0), "teaqueue-server", "--public").says("Serving")
    words = ["--jobs=1", "--parsable", "-j1", "--grace", "100s", "./worker"]
    assert "--signal=B:TERM@100 " in launch(cluster, hosts, "--dry-run", *words).out
    submitted = launch(cluster, hosts, *words)
    here.reaches("started", 1)
    cluster("sh", "-ec", submitted.err.partition("grace: ")[2].replace("JOB", submitted.out.strip()))
    here.release("all")
    server.says("left")
    assert here.reaches("done.txt", 1) == here.lines("started") == ["a"]


def test_a_sweep_uses_the_gpus_that_slurm_gives_each_job(here, hosts, cluster):
    sweep = Sweep(here)
    server = here.start(*hosts.on(0), "teaqueue-server", "--public", "--exit-when-done").says("Serving")
    for count, (name, gpus) in enumerate([("small", 2), ("large", 3)], 1):
        flags = [f"--gres=gpu:{gpus}", f"-j{gpus}", "--has=gpu", "--slot-var=CUDA_VISIBLE_DEVICES"]
        launch(cluster, hosts, "--jobs=1", *flags, *sweep.worker(name))
        server.says("joined", count)
    launch(cluster, hosts, "--jobs=1", "-j2", *sweep.worker("plain"))
    sweep.let_go_when_busy("small", "large", "plain")
    server.ends()
    sweep.check(small={"0", "1"}, large={"2", "3", "4"}, plain=set())


def test_a_python_function_runs_in_the_jobs(here, hosts, cluster):
    here.fill("a")
    (here / "tasks.py").write_text(
        "import os\ndef where(line):\n    return [line, os.environ['SLURM_ARRAY_TASK_ID']]\n"
    )
    serve = ["teaqueue-server", "--public", "--exit-when-done", "--results", "results.jsonl"]
    server = here.start(*hosts.on(0), *serve).says("Serving")
    launch(cluster, hosts, "--jobs", "1", "--call", "tasks:where")
    server.ends()
    assert [json.loads(row)["result"] for row in here.lines("results.jsonl")] == [["a", "1"]]
