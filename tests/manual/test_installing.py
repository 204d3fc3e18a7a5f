"""The README's commands work from a clone, and from a wheel or a git URL outside it."""

import os
import shutil
import subprocess
import sys

import pytest

from teaqueue import __version__
from tests.commands.test_examples import is_video, make_videos
from tests.manual.pages import blocks
from tests.support.dashboard import dashboard, fetch
from tests.support.folder import ROOT, needs

pytestmark = needs("git", "ffmpeg")
# The second runs these tests, and .ci/run types it.
INSTALL, _, VIDEOS, SEPARATE = blocks("README")


@pytest.fixture
def clone(tmp_path):
    """A repository of the files as they are now, committed or not."""
    listed = subprocess.run(
        ["git", "ls-files", "-coz", "--exclude-standard"],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    )
    for name in filter(lambda name: (ROOT / name).is_file(), listed.stdout.split("\0")):
        (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "clone" / name)
    subprocess.run(
        "git init -q && git add -A && git -c user.name=test -c user.email= commit -qm test",
        shell=True,
        cwd=tmp_path / "clone",
        check=True,
    )
    return tmp_path / "clone"


def slowly(folder, *words, **options):
    return folder.start(*words, **options).ends(seconds=300)


@needs("zsh")
def test_the_readmes_first_command(here, clone):
    """In one test, so that the second shell finds the dependencies installed."""
    for shell in ("bash", "zsh"):
        assert "docs/workers.md" in slowly(here, shell, "-ec", INSTALL, cwd=clone).out
        assert (clone / "queue.txt").read_text() == ""


def test_the_manual_has_the_readmes_main_job():
    assert blocks("output#a-file-for-each-line") == [VIDEOS]


@needs("zsh")
@pytest.mark.parametrize(("source", "shell"), [("wheel", "bash"), ("git URL", "zsh")])
def test_an_installed_copy_runs_the_main_job(desk, clone, tmp_path, source, shell):
    """In an environment of its own, so that it has only the dependencies that it declares."""
    scripts = tmp_path / "venv/bin"
    slowly(desk, sys.executable, "-m", "venv", "--without-pip", scripts.parent)
    if source == "wheel":
        slowly(desk, "uv", "build", "--out-dir", tmp_path, clone)  # By way of the source archive.
        url = next(tmp_path.glob("teaqueue-*.whl")).as_uri()
    else:
        url = f"git+{clone.as_uri()}"
    install = ["uv", "pip", "install", "--python", scripts / "python"]
    slowly(desk, *install, f"teaqueue @ {url}")
    others = [folder for folder in os.get_exec_path() if not os.path.exists(f"{folder}/teaqueue")]
    uv = shutil.which("uv")
    desk.env["PATH"] = os.pathsep.join([str(scripts), *others])

    for command in ("teaqueue", "teaqueue-server", "teaqueue-client"):
        assert __version__ in desk.start(command, "--version").ends().out
    make_videos(desk, ["a talk.webm"])
    desk.start(shell, "-ec", VIDEOS).ends()
    assert is_video(desk / "out/a talk.mp4")
    desk.start(shell, "-ec", SEPARATE).ends()
    assert desk.lines() == [] and len(desk.lines("done.txt")) == 22
    assert "sending to" in desk.start("python", "-c", *blocks("README", "python")).ends().out
    assert "[web]" in desk.teaqueue("web", "--port", "0", code=2).err

    slowly(desk, uv, *install[1:], f"teaqueue[web] @ {url}")
    (installed,) = scripts.parent.glob("lib/*/site-packages/teaqueue")
    assert files_in(installed) == files_in(clone / "teaqueue")
    shutil.rmtree(clone)
    link = dashboard(desk)
    assert "urgent" in fetch(link, "/queues/queue.txt?state=done")
    for path in (ROOT / "teaqueue/dashboard/static").iterdir():
        assert fetch(link, f"/static/{path.name}") == path.read_text()


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if path.suffix != ".pyc"}
