"""The workers in worker_examples/, on real input."""

import hashlib
import lzma
import subprocess
import sys

from tests.support.folder import ROOT, needs
from tests.support.hosts import needs_hosts
from tests.support.web import site

EXAMPLES = ROOT / "worker_examples"


def make_videos(here, names):
    here.shell(
        "ffmpeg -loglevel error -f lavfi -i testsrc=duration=0.5:size=64x48:rate=10 -c:v libvpx -f webm model"
    )
    for name in names:
        (here / name).write_bytes((here / "model").read_bytes())


def is_video(path):
    probe = ["ffprobe", "-loglevel", "error", "-show_entries", "stream=codec_name", "-of", "csv=p=0", path]
    return subprocess.run(probe, capture_output=True, text=True, check=True).stdout.strip() == "h264"


@needs("shellcheck")
def test_the_shell_examples_pass_shellcheck():
    scripts = [*EXAMPLES.glob("*.sh"), ROOT / ".ci/run"]
    assert len(scripts) == 5 and subprocess.run(["shellcheck", *scripts], check=False).returncode == 0


@needs_hosts
@needs("ffmpeg", "vim")
def test_a_dozen_videos_on_two_hosts_with_a_reorder_and_a_restart(here, hosts):
    names = [f"./vidéo n° {number} d'été.webm" for number in range(12)]
    make_videos(here, names)
    here.shell("find . -iname '*.webm' > queue.txt")
    order = here.lines()
    here.hold("all")
    serve = [*hosts.on(0), "teaqueue-server", "--public"]
    server = here.start(*serve).says("Serving")
    worker = here.script(
        "job", f'IFS= read -r line; echo "$line" | ./worker; echo "$line" | exec {EXAMPLES}/transcode.sh'
    )
    clients = [
        here.start(*hosts.on(0), "teaqueue-client", "--exit-when-done", worker),
        here.start(*hosts.on(1), "teaqueue-client", "--exit-when-done", "--host", hosts.addresses[0], worker),
    ]
    here.reaches("started", 2)
    here.shell("vim -u DEFAULTS -c 'set backupskip=' -n --not-a-term -c 'g/^/m0' -c wq queue.txt")
    here.hold(*(name[2:] for name in order[2:]))
    here.release("all")
    assert set(here.reaches("started", 4)[2:]) == set(order[-2:])
    here.reaches("done.txt", 2)
    server.interrupt()
    assert here.lines() == order[:1:-1]
    here.release(*(name[2:] for name in order[2:]))
    here.start(*serve, "--exit-when-done").ends()
    assert all("This client did 0" not in client.ends().err for client in clients)
    assert sorted(here.lines("started")) == sorted(here.lines("done.txt")) == sorted(names)
    assert (here / "queue.txt").read_bytes() == b"" and all(is_video(here / f"{name}.mp4") for name in names)


@needs("ffmpeg")
def test_transcode_fails_on_a_broken_video_leaves_nothing_and_can_run_twice(here):
    make_videos(here, ["-dash.webm"])
    (here / "broken.webm").write_text("no video")
    here.fill("-dash.webm", "broken.webm", "-dash.webm")
    here.teaqueue("run", "-j2", EXAMPLES / "transcode.sh", code=1)
    assert here.lines() == ["broken.webm"] and [path.name for path in here.path.rglob("*.mp4")] == [
        "-dash.webm.mp4"
    ]


@needs("ffmpeg")
def test_ffmpeg_with_no_worker_script(here):
    make_videos(here, ["a b.webm", "é.webm"])
    here.shell("find . -name '*.webm' > queue.txt; teaqueue run -j2 ffmpeg -i {} {.}.mp4")
    assert is_video(here / "a b.mp4") and is_video(here / "é.mp4")


@needs("curl")
def test_fetch_url(here):
    with site(lambda path, _: (404 if "missing" in path else 200, path)) as (url, _):
        here.fill(
            f"{url}/a/index.html",
            f"{url}/b/index.html",
            f"{url}/missing",
            f"{url}/q?x=[1]",
            "file:///etc/hostname",
        )
        here.teaqueue("run", "-j3", EXAMPLES / "fetch_url.sh", code=1)
    assert sorted(path.read_text() for path in (here / "downloads").iterdir()) == [
        "/a/index.html",
        "/b/index.html",
        "/q?x=[1]",
    ]


def test_echo_sleep(here):
    here.fill("-n \\a")
    assert here.teaqueue("run", EXAMPLES / "echo_sleep.sh", "0").out == "-n \\a\n"


def test_the_crawler_fetches_each_page_once(here):
    def page(path, _):
        number = int(path[1:])
        return 200, "".join(
            f'<a href="/{other % 15}#top">' for other in (number + 1, number * 2, 0)
        ) + '<a href="mailto:x">'

    with site(page) as (url, seen):
        here.teaqueue("add", f"{url}/0")
        here.teaqueue("run", "-j3", EXAMPLES / "crawl.py")
    assert seen == {f"/{number}": 1 for number in range(15)}


def test_the_stream_worker_and_the_python_handler(here):
    (here / "a file").write_text("content")
    here.fill("missing", "a file")
    run = here.start("teaqueue", "run", "--stream", EXAMPLES / "stream_checksum.py")
    assert run.wait() == 1 and run.out == f"{hashlib.sha256(b'content').hexdigest()}  a file\n"
    here.append("a file")
    assert here.start(sys.executable, EXAMPLES / "compress_handler.py").ends(1).out == "1 done, 1 failed\n"
    assert lzma.decompress((here / "a file.xz").read_bytes()) == b"content"
