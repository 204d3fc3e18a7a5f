"""Whether a save came from an editor's buffer that is older than our changes, and what it has undone."""

from collections import Counter
from collections.abc import Sequence

from teaqueue.core.fields import Fields
from teaqueue.core.lines import keys_of
from teaqueue.core.records import Change


class Undone(Fields):
    returned: Counter[bytes]  # Keys that we had removed, and that the save has brought back.
    lacking: list[bytes]  # Lines that we had added, and that the save does not have.
    appended: Change  # All that came back, as a change, in case it was only appended.


def judge(changes: Sequence[Change], present: Counter[bytes]) -> Undone:
    """`present` counts the file's copies of the keys that the changes have."""
    expected, removed = Counter[bytes](), set[bytes]()
    for change in changes:
        removed.update(change.removed)
        for key in change.touched():
            expected.pop(key, None)
        expected.update([*change.twins, *keys_of(list(change.added))])
    gained = Counter({key: more for key in removed if (more := present[key] - expected[key]) > 0})
    unseen = changes[_first_unseen(changes, gained) :]
    returned = gained & Counter(key for change in unseen for key in change.removed)
    missing, lacking = expected - present, []
    for change in reversed(unseen):
        for key, line in zip(keys_of(list(change.added))[::-1], change.added[::-1], strict=True):
            if missing[key] > 0:
                missing[key] -= 1
                lacking.append(line)
    twins = [key for key, count in gained.items() for _ in range(present[key] - count)]
    return Undone(returned, lacking[::-1], Change(twins=twins, added=list(gained.elements())))


def _first_unseen(changes: Sequence[Change], gained: Counter[bytes]) -> int:
    """The buffer may have been reloaded after any change. Take it to be as old as the save allows.

    It can be from before a change if, of the lines that are gone since then, the save has more than half.
    """
    first, net, gone, back = len(changes), Counter[bytes](), 0, 0
    for index in reversed(range(len(changes))):
        for keys, step in ((changes[index].removed, 1), (keys_of(list(changes[index].added)), -1)):
            for key in keys:
                before, net[key] = max(0, net[key]), net[key] + step
                gone += (after := max(0, net[key])) - before
                back += min(after, gained[key]) - min(before, gained[key])
        if not gone or 2 * back > gone:
            first = index
    return first
