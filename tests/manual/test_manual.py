"""What the README and the manual show must work as typed."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.commands.test_examples import is_video, make_videos
from tests.manual import reference
from tests.support.folder import ROOT, needs
from tests.support.web import site

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_command_reference_is_in_step_with_help():
    assert reference.PAGE.read_text() == reference.text(), "run: python -m tests.manual.reference"


def test_the_table_of_line_options_is_in_step_with_their_declaration():
    assert reference.OPTIONS_PAGE.read_text() == reference.options_text(), (
        "run: python -m tests.manual.reference"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^)]+)\)", page.read_text())):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "program", [*blocks("README.md", "python"), *blocks("docs/python.md", "python")], ids=lambda _: ""
)
def test_python_examples(here, program):
    here.python(program).ends()
    assert "teaqueue.testing" in program or list(here.path.glob(".teaqueue/*/journal"))


def test_the_stream_example(here):
    (here / "job.py").write_text(*blocks("docs/workers.md", "python"))
    here.fill("tea")
    assert here.teaqueue("run", "--stream", sys.executable, "job.py").out == "3\n"


@needs("ffmpeg")
def test_the_readmes_commands(here):
    """The first block is run below, and the second, which runs these tests, by .ci/run."""
    _, _, videos, separate = blocks("README.md", "sh")
    (here / "worker_examples").symlink_to(ROOT / "worker_examples")
    make_videos(here, ["a talk.webm"])
    here.shell(videos)
    assert is_video(here / "out/a talk.mp4")
    here.shell(separate)
    assert here.lines() == [] and len(here.lines("done.txt")) == 22


@needs("curl", "gzip")
@pytest.mark.parametrize(
    "recipe",
    [
        *(
            block
            for page in ("recipes", "results", "scheduling")
            for block in blocks(f"docs/{page}.md", "sh")
        ),
        *blocks("docs/managing.md", "sh")[:1],
    ],
    ids=lambda _: "",
)
def test_recipes(here, recipe):
    (here / "worker_examples").symlink_to(ROOT / "worker_examples")
    here.fill("print('trained')", name="train.py")
    here.fill("text", name="a.log")
    with site(lambda path, _: (200, path)) as (url, _):
        here.fill(url + "/page", name="urls.txt")
        here.shell(recipe)
    assert any(path.stat().st_size for path in [*here.path.glob("*done.txt"), *here.path.glob("backups/*")])


@needs("gzip")
def test_the_ways_to_give_a_list(here):
    here.fill("import sys; print(*sys.argv[1:])", name="train.py")
    here.fill("text", name="a.log")
    here.fill("sample,reads", "s1,worker", name="samples.csv")
    out = here.shell("".join(blocks("docs/input.md", "sh"))).out
    assert (here / "a.log.gz").exists() and (here / "s1.fq").exists() and "--rate 0.01 --seed 3\n" in out


@needs("systemd-analyze")
def test_the_systemd_units(here):
    units = [
        shutil.copy(unit, here / unit.name.replace("@", "@tmp")) for unit in (ROOT / "docs/systemd").iterdir()
    ]
    checked = here.start(
        "systemd-analyze", "--user", "verify", *units, env={"XDG_RUNTIME_DIR": str(here.path)}
    ).ends()
    assert len(units) == 2 and checked.err + checked.out == ""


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


@needs("git")
def test_the_readmes_first_command_a_wheel_and_an_install_from_git(here, clone):
    def shell(command, **options):
        return here.start("bash", "-ec", command, **options).ends(seconds=300)

    assert "docs/workers.md" in shell(blocks("README.md", "sh")[0], cwd=clone).out
    assert (clone / "queue.txt").read_text() == ""
    pip, teaqueue = clone / ".venv/bin/pip", clone / ".venv/bin/teaqueue"
    shell(f"{pip} wheel -q --no-deps {clone}")
    for source in ("teaqueue-*.whl", f"git+file://{clone}"):
        here.fill("a")
        assert (
            shell(f"{pip} uninstall -qy teaqueue; {pip} install -q {source}; {teaqueue} run cat").out == "a\n"
        )
    (installed,) = clone.glob(".venv/lib/*/site-packages/teaqueue")
    assert (installed / "py.typed").exists() and (installed / "dashboard/static/live.js").exists()
