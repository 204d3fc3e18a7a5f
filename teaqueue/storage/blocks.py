"""Reading a file of lines in pieces, so that memory does not grow with the file or its longest line."""

from collections.abc import Iterator

from xxhash import xxh3_64, xxh3_64_hexdigest

from teaqueue.core.lines import MAX_LINE_BYTES, filled_lines, keys_of
from teaqueue.core.records import Place
from teaqueue.storage.disk import Reader

BLOCK_BYTES = 128 * 1024
DIGESTED_BYTES = 4096


def pieces(reader: Reader, start: int, stop: int) -> Iterator[bytes]:
    """The bytes as they come. Ends early if the file has shrunk."""
    while start < stop and (data := reader.read(start, min(BLOCK_BYTES, stop - start))):
        start += len(data)
        yield data


def digest_of(reader: Reader, start: int, stop: int) -> xxh3_64:
    digest = xxh3_64()
    for piece in pieces(reader, start, stop):
        digest.update(piece)
    return digest


def digest_before(reader: Reader, offset: int) -> str:
    """Of the last bytes before this offset, which is enough to tell whether a file still starts as it did."""
    return xxh3_64_hexdigest(reader.read(max(0, offset - DIGESTED_BYTES), min(offset, DIGESTED_BYTES)))


def has_place(reader: Reader, place: Place) -> bool:
    return digest_before(reader, place.offset) == place.digest


def whole(reader: Reader) -> Iterator[bytes]:
    return pieces(reader, 0, reader.stamp().size)


def blocks(reader: Reader, start: int, stop: int, spare: int = 0) -> Iterator[tuple[int, int, bytes | None]]:
    """Offset, size and bytes of runs of whole lines. Only the last may lack its newline.

    A line more than `spare` bytes over the limit is a block of its own, with None for its bytes.
    """
    while start < stop and (data := reader.read(start, min(BLOCK_BYTES, stop - start))):
        size = data.rfind(b"\n") + 1
        if size:
            yield start, size, data[:size]
        else:
            ending = 0
            for piece in pieces(reader, start, stop):
                size += (end := piece.find(b"\n") + 1) or len(piece)
                if end:
                    ending = 2 if piece.endswith(b"\r\n", 0, end) else 1
                    break
            if not size:
                return
            yield start, size, reader.read(start, size) if size - ending <= MAX_LINE_BYTES + spare else None
        start += size


def key_batches(reader: Reader, start: int, stop: int, trim: bool) -> Iterator[list[bytes]]:
    """The keys of the lines that are not blank."""
    for _, _, data in blocks(reader, start, stop, spare=1024):  # A key can be a little longer than its line.
        if data:
            yield keys_of(filled_lines(data, trim))


def blocks_backwards(reader: Reader) -> Iterator[tuple[int, bytes]]:
    """Runs of terminated lines, each after its offset, the last run first."""
    stop, size = reader.stamp().size, BLOCK_BYTES
    while stop:
        start = max(0, stop - size)
        data = reader.read(start, stop - start)
        if start and not 0 < data.find(b"\n") + 1 < len(data):  # A line that is longer than what was read.
            size *= 2
            continue
        cut = data.find(b"\n") + 1 if start else 0
        yield start + cut, data[cut : data.rfind(b"\n") + 1]
        stop, size = start + cut, BLOCK_BYTES


def is_terminated(reader: Reader, size: int) -> bool:
    """Whether a line appended at `size` would start a line of its own."""
    return not size or reader.read(size - 1, 1) == b"\n"
