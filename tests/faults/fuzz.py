"""Coverage-guided fuzzing of our own parsers: python -m tests.faults.fuzz TARGET -runs=100000

A target is a module in `fuzzing`. It has `check(data)` and SEEDS. It may have WORDS to splice in, since coverage
does not see into a regular expression. With STRETCH_BYTES, some inputs have a piece repeated up to that size, so
that a parser whose time grows with the square of its input runs into -timeout.
"""

import importlib
import random
import sys
import tempfile
import zlib
from pathlib import Path

import atheris

_STRETCHED_ONE_IN = 400


def _stretched(data, size):
    """The same for the same input, so that a finding can be run again."""
    if not (size and data) or zlib.crc32(data) % _STRETCHED_ONE_IN:
        return data
    chance = random.Random(data)
    start = chance.randrange(len(data))
    piece = data[start : start + chance.choice([1, 1, 2, 3, 5, 12])]
    return data[:start] + piece * (size // len(piece)) + data[start:]


def main(name, *flags):
    target = importlib.import_module(f"tests.faults.fuzzing.{name}")
    size = getattr(target, "STRETCH_BYTES", 0)
    with tempfile.TemporaryDirectory() as folder:
        (corpus := Path(folder, "corpus")).mkdir()
        for number, seed in enumerate(target.SEEDS):
            (corpus / str(number)).write_bytes(seed)
        if words := getattr(target, "WORDS", ()):
            spelled = ("".join(f"\\x{byte:02x}" for byte in word) for word in words)
            Path(folder, "words").write_text("".join(f'"{word}"\n' for word in spelled))
            flags += (f"-dict={folder}/words",)
        atheris.Setup([sys.argv[0], *flags, str(corpus)], lambda data: target.check(_stretched(data, size)))
        atheris.Fuzz()


if __name__ == "__main__":
    with atheris.instrument_imports(include=["teaqueue"]):  # Throughout, since many imports are late.
        main(*sys.argv[1:])
