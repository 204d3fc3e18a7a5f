"""configure."""

from teaqueue.core.records import IN_FORCE
from teaqueue.engine import succession
from teaqueue.engine.engine import Engine
from teaqueue.engine.settings import Settings
from teaqueue.errors import Refused
from teaqueue.protocol.configuring import Changes, Configure

# The others decide how the file is read, or what clients were told when they joined.
_CHANGEABLE = (
    "retries",
    "backoff",
    "no_retry_on",
    "timeout",
    "rate",
    "at_once",
    "per",
    "overlap",
    "halt_after",
    "unique",
    "forget",
    "no_rewrite",
    "results",
)


def configure(engine: Engine, request: Configure) -> Changes:
    old = engine.settings if engine.is_server else succession.in_force(engine.ledger) or engine.settings
    results = engine.recorder.results
    if results and results.file and results.is_kept:
        old = old.replaced(results=results.file.path)
    wanted = {name: getattr(Settings, name, None) for name in request.settings} | Settings.read_each(
        request.settings
    )
    if wanted.get("results") not in (None, "none"):
        wanted["results"] = engine.paths.path_of(engine.paths.name_for(str(wanted["results"])))
    changes = {
        name: [getattr(old, name), value] for name, value in wanted.items() if value != getattr(old, name)
    }
    for name in sorted(changes.keys() - set(_CHANGEABLE)):
        raise Refused(
            f"the queue is served with {name}={changes[name][0]}, which cannot change while it runs. "
            f"Leave {name} out here, or stop every process that works on it first."
        )
    (new := old.replaced(**wanted)).check()
    if changes and engine.is_server:
        engine.change_settings(new)
        engine.world.say(
            "info",
            "Settings changed: " + ", ".join(f"{name}={value}" for name, (_, value) in changes.items()),
        )
    elif changes:
        has_others = bool((known := engine.ledger.note(IN_FORCE)) and known["has_others"])
        succession.note_in_force(engine.ledger, new, has_others, engine.world.clock())
    return Changes(changes)
