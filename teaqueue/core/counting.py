"""Which copies in the queue file a list of keys stands for."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator

from teaqueue.core.lines import keys_of
from teaqueue.core.sheet import BLOCKED, DELAYED, HELD, MALFORMED, WAITING, Sheet

# The order in which copies run, held ones last. A cron line is never paid for: it stays.
PAYABLE = (BLOCKED, *WAITING, DELAYED, HELD, MALFORMED)
_OUT_OF_STEP = 50_000


def pay(sheet: Sheet, entries: Iterable[list[bytes]], mark: int, start: int = 0) -> Counter[bytes]:
    """Give `mark` to one copy for each key in `entries`, and return the keys that found no copy.

    Both sides are read in step and only what is unmatched so far is kept. Lines finish in about the
    order of the file, so that is usually little, however many there are.
    """
    chunks = sheet.chunks(PAYABLE, start)
    batches = filter(None, entries)
    credit: dict[bytes, int] = {}  # Entries that have met no copy yet.
    unpaid: dict[bytes, int] = {}  # The first copy of each key that has met no entry yet.
    later: dict[bytes, deque[int]] = {}  # Its further copies.
    lead = 0  # How many more entries than copies have been read.
    batch = next(batches, None)
    while batch or credit:
        paid: list[int] = []
        # In a file that was reordered, it is cheaper to take in all the entries first.
        if (not batch or (lead > 0 and len(unpaid) < _OUT_OF_STEP)) and (chunk := next(chunks, None)):
            positions, keys = chunk[0], keys_of(chunk[1])
            lead -= len(keys)
            if batch or not credit.keys().isdisjoint(keys):
                for position, key in zip(positions, keys, strict=True):
                    if count := credit.pop(key, 0):
                        paid.append(position)
                        if count > 1:
                            credit[key] = count - 1
                    elif batch and unpaid.setdefault(key, position) != position:
                        later.setdefault(key, deque()).append(position)
        elif batch:
            lead += len(batch)
            for key in batch:
                if (copy := unpaid.pop(key, -1)) < 0:
                    credit[key] = credit.get(key, 0) + 1
                else:
                    paid.append(copy)
                    if later and later.get(key):
                        unpaid[key] = later[key].popleft()
            batch = next(batches, None)
        else:
            break
        sheet.move(paid, mark)
    return Counter(credit)


def without(batches: Iterable[list[bytes]], removed: Counter[bytes]) -> Iterator[list[bytes]]:
    """The keys, less as many of each as `removed` counts."""
    left = dict(removed)
    for batch in batches:
        if not left or left.keys().isdisjoint(batch):
            yield batch
            continue
        kept = []
        for key in batch:
            if (count := left.pop(key, 0)) > 1:
                left[key] = count - 1
            elif not count:
                kept.append(key)
        yield kept


def subtract(counts: Counter[bytes], keys: Iterable[bytes]) -> None:
    """Like `Counter.subtract`, but a count that reaches zero is removed."""
    for key in keys:
        if (count := counts.pop(key, 0)) > 1:
            counts[key] = count - 1
