import os
import signal
import sys
import time

import pytest
from hypothesis import HealthCheck, Phase, settings

from tests.support.folder import ROOT, Folder, free_port
from tests.support.hosts import Hosts

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    report_multiple_bugs=False,
    phases=[Phase.explicit, Phase.generate, Phase.shrink],
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Under nohup or &, the commands would inherit these as ignored. A handler is not inherited.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


# The quick tier: all the logic, and a few files that drive the real commands.
QUICK = (
    "tests/unit/",
    "tests/simulation/test_adding.py",
    "tests/simulation/test_any_order.py",
    "tests/simulation/test_lost_clients.py",
    "tests/simulation/test_rewriting.py",
    "tests/simulation/test_time.py",
    "tests/simulation/test_verbs.py",
    "tests/commands/test_lists.py",
    "tests/commands/test_verbs.py",
    "tests/api/test_queue.py",
    "tests/faults/test_formats.py",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith(QUICK):
            item.add_marker("quick")


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch, shared_cache):
    for name in list(os.environ):
        if name.startswith(("TEAQUEUE_", "XDG_")) or name in (
            "NO_COLOR",
            "FORCE_COLOR",
            "PYTHONUNBUFFERED",
            "PYTHONDONTWRITEBYTECODE",
        ):
            monkeypatch.delenv(name)
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_CACHE_HOME", str(shared_cache))
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/support/site"))
    monkeypatch.setenv("TEST_DEFAULT_PORT", str(free_port()))
    monkeypatch.setenv("TEAQUEUE_TOKEN", "the token of the tests")


@pytest.fixture
def make_folder(tmp_path):
    folders = []
    (logs := tmp_path / "logs").mkdir()

    def make(name, parent=tmp_path):
        folders.append(Folder(parent / name, logs))
        return folders[-1]

    yield make
    for folder in folders:
        folder.close()


@pytest.fixture
def here(make_folder):
    return make_folder("here")


@pytest.fixture(params=["", "linux"], ids=["native", "portable"])
def anywhere(here, request):
    """The same folder, once more with every Linux-only feature turned off."""
    here.env["TEST_WITHOUT"] = request.param
    return here


@pytest.fixture
def hosts():
    network = Hosts(4)
    yield network
    network.close()


@pytest.fixture
def time_zone():
    with pytest.MonkeyPatch.context() as patch:
        yield lambda name: (patch.setenv("TZ", name), time.tzset())
    time.tzset()
