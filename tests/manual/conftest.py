import pytest

from tests.support.folder import ROOT, needs

# A script that takes its line as an argument, or else on stdin.
_SCRIPT = 'line=${1:-$(cat)}; echo "%s $line${CUDA_VISIBLE_DEVICES:+ on $CUDA_VISIBLE_DEVICES}"'


@pytest.fixture(params=["bash", pytest.param("zsh", marks=needs("zsh"))])
def shell(request):
    """The words that run the code after them, and stop at its first failure."""
    return [request.param, "-o", "pipefail", "-ec"]


@pytest.fixture
def furnish(make_folder, monkeypatch):
    """Makes a folder with the files that the manual's examples name."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def make(name):
        folder = make_folder(name)
        (folder / "worker_examples").symlink_to(ROOT / "worker_examples")
        for script in ("job", "train", "score", "assemble", "render", "transcode", "worker"):
            folder.script(f"{script}.sh", _SCRIPT % script)
        folder.fill("import sys; print('trained with', *sys.argv[1:])", name="train.py")
        folder.fill("def resize(line): return 'resized ' + line", name="jobs.py")
        folder.fill("tea", "milk", name="a.log")
        folder.fill("sugar", name="b.log")
        folder.fill("a.log", "b.log", name="list.txt")
        folder.fill("9", "6", name="sizes.txt")
        folder.fill("echo one | wc -c", "echo two", name="commands.txt")
        folder.fill("sample,reads", "s1,a.log", name="samples.csv")
        return folder

    return make


@pytest.fixture
def desk(furnish):
    return furnish("desk")
