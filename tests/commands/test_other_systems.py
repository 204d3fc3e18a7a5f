"""What old clusters, Macs and systemd do differently."""

import shutil
import signal
import sys

import pytest

from tests.support.folder import ROOT, free_port, is_alive, needs, wait_for

# As before glibc 2.26, which knew no POSIX_SPAWN_SETSID.
OLD_GLIBC = """
#include <errno.h>
#include <spawn.h>
int posix_spawnattr_setflags(posix_spawnattr_t *attributes, short flags) {
    return flags & 0x80 ? EINVAL : (attributes->__flags = flags, 0);
}
"""
# With this option, Linux too lets two programs listen on one port.
SHARING_SERVER = """
import functools, socket
socket.create_server = functools.partial(socket.create_server, reuse_port=True)
from teaqueue.cli.main import server
server()
"""


@pytest.fixture
def old_host(here):
    (here / "old.c").write_text(OLD_GLIBC)
    here.shell("cc -shared -fPIC -o old.so old.c")
    here.env["LD_PRELOAD"] = str(here / "old.so")
    return here


@needs("cc")
@pytest.mark.skipif(sys.platform != "linux", reason="needs glibc")
class TestOldGlibc:
    def test_a_worker_has_its_session_its_variables_and_the_usual_signals(self, old_host):
        old_host.fill("a=b #tq: id=x=y", "c")
        code = 'echo "$(cat) $TEAQUEUE_ID"; set -- $(cat /proc/$$/stat); [ $6 = $$ ] && grep SigIgn /proc/$$/status >&2'
        run = old_host.teaqueue("run", "--quiet", old_host.script("job", code))
        assert run.out == "a=b x=y\nc \n" and not int(run.err.split()[1], 16) >> (signal.SIGPIPE - 1) & 1

    def test_each_exit_code_is_its_own_lines(self, old_host):
        old_host.fill(*range(40))
        old_host.teaqueue("run", "-j4", old_host.script("job", "exit $(($1 % 2))"), "{}", code=1)
        assert sorted(map(int, old_host.lines("done.txt"))) == list(range(0, 40, 2))

    def test_a_program_that_cannot_start_fails_its_line_with_the_reason(self, old_host):
        old_host.fill(old_host.script("job", "#!/no/such/interpreter\n"))
        assert "./job" in old_host.teaqueue("run", "--split", code=1).err

    def test_workers_end_with_a_killed_client(self, old_host):
        old_host.fill("a")
        run = old_host.start("teaqueue", "run", old_host.script("job", "echo $$ > pid; exec sleep 300"))
        (pid,) = old_host.reaches("pid", 1)
        run.crash()
        wait_for(lambda: not is_alive(pid))


@pytest.mark.parametrize(
    "flags", [([], ["--public"]), (["--public"], [])], ids=["loopback first", "public first"]
)
def test_two_servers_never_share_a_port(make_folder, flags):
    first, second = folders = [make_folder("first"), make_folder("second")]
    port = free_port()
    for folder, own in zip(folders, flags, strict=True):
        folder.fill(folder.path.name)
        folder.env["TEST_DEFAULT_PORT"] = str(port)
        serve = [sys.executable, "-c", SHARING_SERVER, *own]
        if folder is second:
            assert "is in use" in folder.start(*serve, "--port", port).ends(2).err
        folder.start(*serve).says("Serving")
    assert first.port() == port != second.port()
    for folder in folders:
        assert folder.client("--exit-when-done", "cat").ends().out == f"{folder.path.name}\n"


@needs("systemd-analyze")
def test_the_client_unit_keeps_a_hyphen_in_the_hosts_name(here):
    unit = shutil.copy(
        ROOT / "docs/systemd/teaqueue-client@.service", here / "teaqueue-client@gpu-01.service"
    )
    env = {"XDG_RUNTIME_DIR": str(here.path), "SYSTEMD_LOG_LEVEL": "debug"}
    assert "--host gpu-01 " in here.start("systemd-analyze", "--user", "verify", unit, env=env).ends().out
