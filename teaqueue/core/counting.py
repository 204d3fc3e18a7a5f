"""Which copies in the queue file a list of keys stands for."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress, pairwise, repeat, zip_longest
from operator import not_
from typing import TYPE_CHECKING

from teaqueue.core.lines import keys_of
from teaqueue.core.marks import UNSTARTED, Mark
from teaqueue.core.sheet import Chunk, Sheet

if TYPE_CHECKING:
    from teaqueue.core.piles import Piles

_LEAD = 2000  # Entries are read so far ahead, so that most copies find theirs waiting.
_OUT_OF_STEP = 20_000
_MOST_KEYS = 40_000  # With more unmatched entries than this, only their digests are kept.
_LEAST_ROUND = 300_000  # Copies that are matched with those at once.

Entries = Callable[[], Iterable[list[bytes]]]  # They may be read twice.


def pay(sheet: Sheet, entries: Entries, mark: Mark, start: int = 0) -> Counter[bytes]:
    """Give `mark` to one copy for each key in `entries`, and return the keys that found no copy.

    Both sides are read in step and only what is unmatched so far is kept. Lines finish in about the
    order of the file, so that is usually little, however many there are.
    """
    chunks = _in_running_order(sheet, UNSTARTED, start)
    batches = filter(None, entries())
    credit = Counter[bytes]()  # Entries that have met no copy yet.
    unpaid: dict[bytes, list[int]] = {}  # Copies that have met no entry yet.
    entries_read = copies_read = copies_unpaid = 0
    batch = next(batches, None)
    while batch or credit:
        # In a file that was reordered, it is cheaper to take in all the entries first.
        is_in_step = copies_unpaid < _OUT_OF_STEP or 5 * copies_unpaid < copies_read
        if (not batch or (is_in_step and entries_read > copies_read + _LEAD)) and (
            chunk := next(chunks, None)
        ):
            positions, keys = chunk[0], keys_of(chunk[1])
            copies_read += len(keys)
            is_paid = _spend(credit, keys)
            if 0 not in is_paid:
                sheet.move(positions, mark)
                continue
            sheet.move(list(compress(positions, is_paid)) if 1 in is_paid else (), mark)
            for position, key, paid in zip(positions, keys, is_paid, strict=True) if batch else ():
                if not paid:
                    unpaid.setdefault(key, []).append(position)
                    copies_unpaid += 1
        elif batch and len(credit) > _MOST_KEYS:
            passed = [(position, key) for key, positions in unpaid.items() for position in positions]
            chunks = chain([([position for position, _ in passed], [key for _, key in passed])], chunks)
            rest = chain([list(credit.elements()), batch], batches)
            del passed, unpaid, credit
            return _pay_in_rounds(sheet, chunks, rest, mark).keys_among(entries())
        elif batch:
            entries_read += len(batch)
            credit.update(batch)
            late = []
            for key in unpaid.keys() & batch if unpaid else ():
                copies, count = unpaid.pop(key), credit.pop(key)
                late += copies[:count]
                if count < len(copies):
                    unpaid[key] = copies[count:]
                elif count > len(copies):
                    credit[key] = count - len(copies)
            sheet.move(late, mark)
            copies_unpaid -= len(late)
            batch = next(batches, None)
        else:
            break
    return credit.copy()  # A dict keeps the room that it once needed.


def _pay_in_rounds(
    sheet: Sheet, chunks: Iterator[Chunk], entries: Iterable[list[bytes]], mark: Mark
) -> "Piles":
    """Returns the entries that found no copy. Memory grows with the entries, and not with the copies."""
    from teaqueue.core.piles import Piles

    credit, copies = Piles(), Piles()
    for batch in entries:
        credit.add(batch)
    while credit.count:
        placed = []
        while copies.count < max(credit.count // 2, _LEAST_ROUND) and (chunk := next(chunks, None)):
            positions = chunk[0] if isinstance(chunk[0], range) else array("q", chunk[0])
            placed.append((positions, copies.add(keys_of(chunk[1]))))
        if not placed:
            break
        answers = credit.spend_on(copies, _spend)
        for positions, piles in placed:
            is_paid = bytes(map(next, map(answers.__getitem__, piles)))
            sheet.move(list(compress(positions, is_paid)) if 0 in is_paid else positions, mark)
    return credit


def pay_from(
    sheet: Sheet, credit: Counter[bytes], mark: Mark, start: int, among: Sequence[Mark] = UNSTARTED
) -> None:
    """Like `pay`, but it takes the keys out of `credit`, so an append costs no more when there are many."""
    for positions, lines in _in_running_order(sheet, among, start) if credit else ():
        sheet.move(list(compress(positions, _spend(credit, keys_of(lines)))), mark)
        if not credit:
            break


def _in_running_order(sheet: Sheet, among: Sequence[Mark], start: int) -> Iterator[Chunk]:
    """Whatever their priorities, the copies above a barrier run before those below it."""
    ends = [start, *(position + 1 for position in sheet.barriers if position >= start), len(sheet.marks)]
    return chain.from_iterable(sheet.chunks(among, first, end=end) for first, end in pairwise(ends))


def _spend(credit: Counter[bytes], keys: list[bytes]) -> bytes:
    """Take one of each key in turn from `credit`. Returns a 1 for each that was there, and a 0 for the others."""
    counts = list(map(credit.pop, keys, repeat(0)))
    if counts.count(1) + counts.count(0) == len(counts):
        return bytes(counts)
    left = {key: count for key, count in zip(keys, counts, strict=True) if count}
    found = bytearray(len(keys))
    for index, key in enumerate(keys):
        if left.get(key):
            left[key] -= 1
            found[index] = 1
    credit.update({key: count for key, count in left.items() if count})
    return bytes(found)


def missing_from(new: Iterable[list[bytes]], old: Iterable[list[bytes]]) -> Counter[bytes]:
    """The keys that `old` has more often than `new`. Like `pay`, it keeps only what is unmatched so far."""
    gone, gained = Counter[bytes](), Counter[bytes]()
    for old_keys, new_keys in zip_longest(old, new, fillvalue=list[bytes]()):
        gone.update(_unmatched(gained, old_keys))
        gained.update(_unmatched(gone, new_keys))
    return gone


def _unmatched(credit: Counter[bytes], keys: list[bytes]) -> list[bytes]:
    return list(compress(keys, map(not_, _spend(credit, keys)))) if credit else keys


def without(batches: Iterable[list[bytes]], removed: Mapping[bytes, int]) -> Iterator[list[bytes]]:
    """The keys, less as many of each as `removed` counts."""
    left = Counter(removed)
    for batch in batches:
        yield _unmatched(left, batch)


def subtract(counts: Counter[bytes], keys: Iterable[bytes]) -> None:
    """Like `Counter.subtract`, but a count that reaches zero is removed."""
    for key in keys:
        if (count := counts.pop(key, 0)) > 1:
            counts[key] = count - 1
