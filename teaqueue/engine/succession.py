"""The settings in force. They outlive a server if other clients go on, since one of those takes over."""

from teaqueue.core.ledger import Ledger
from teaqueue.core.records import IN_FORCE, InForce
from teaqueue.engine.clients import Clients
from teaqueue.engine.settings import Settings

# The others are about one process, or are remembered in their own way.
INHERITED = [*(Settings.offered().keys() - {"exit_when_done", "resume", "done", "results"}), "has_json_lines"]


def in_force(ledger: Ledger) -> Settings | None:
    if (known := ledger.note(IN_FORCE)) is None:
        return None
    return Settings().replaced(
        **Settings.read_each({name: known["settings"].get(name) for name in INHERITED})
    )


def _is_successor(settings: Settings, ledger: Ledger, now: float) -> bool:
    """Also an application's process that happens to start in the moment between two servers."""
    if settings.takes_over or not (known := ledger.note(IN_FORCE)):
        return settings.takes_over
    is_recent = known["ended_at"] is None or abs(now - known["ended_at"]) < settings.lost_after
    return settings.is_endless and known["has_others"] and is_recent


def inherit(settings: Settings, ledger: Ledger, now: float) -> Settings:
    """What a process named when it joined has been applied, and may have been changed by another since."""
    if not (_is_successor(settings, ledger, now) and (earlier := in_force(ledger))):
        return settings
    names = [name for name in INHERITED if settings.takes_over or not settings.was_given(name)]
    return settings.replaced(**{name: getattr(earlier, name) for name in names})


def note_in_force(
    ledger: Ledger, settings: Settings, has_others: bool, ended_at: float | None = None
) -> None:
    values = {
        name: value
        for name in sorted(INHERITED)
        if (value := getattr(settings, name)) != getattr(Settings, name)
    }
    if (note := InForce(settings=values, has_others=has_others, ended_at=ended_at)) != ledger.note(IN_FORCE):
        ledger.set_note(IN_FORCE, note)


class InForceNote:
    """Keeps the note of a running server current."""

    def __init__(self, ledger: Ledger, clients: Clients) -> None:
        self._ledger = ledger
        self._clients = clients
        self._has_others = False

    def write(self, settings: Settings) -> None:
        note_in_force(self._ledger, settings, self._has_others)

    def follow_clients(self, settings: Settings) -> None:
        if self._has_others != (len(self._clients.connected) > bool(self._clients.own)):
            self._has_others = not self._has_others
            self.write(settings)

    def write_end(self, settings: Settings, now: float) -> None:
        note_in_force(self._ledger, settings, self._has_others, now)
