"""All that the engine gets from outside, so that a simulation can stand in for it."""

import os
import random
import time
from collections.abc import Callable

from teaqueue import system
from teaqueue.errors import Say, say_nothing
from teaqueue.storage import editors
from teaqueue.storage.disk import Disk


class World:
    def __init__(
        self,
        say: Say,
        disk: Disk,
        clock: Callable[[], float] = time.time,
        chance: random.Random | None = None,
        is_gone: Callable[[str], bool] = system.is_gone,
        has_editor: Callable[[str, bool], bool] = editors.has_open,
    ) -> None:
        self.say = say
        self.disk = disk
        self.clock = clock
        self.chance = chance or random.Random(os.urandom(16))
        self.is_gone = is_gone
        self.has_editor = has_editor

    def for_a_look(self) -> "World":
        """One in which nothing is said, and nothing is written."""
        from teaqueue.storage.overlay import OverlayDisk

        return World(
            say_nothing, OverlayDisk(self.disk), self.clock, self.chance, self.is_gone, self.has_editor
        )

    def token(self) -> str:
        return f"{self.chance.getrandbits(48):012x}"
