"""All that the engine gets from outside, so that a simulation can stand in for it."""

import os
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from teaqueue import system
from teaqueue.errors import Say, say_nothing
from teaqueue.storage import editors
from teaqueue.storage.disk import Disk


@dataclass
class World:
    say: Say = say_nothing
    disk: Disk = field(default_factory=Disk)
    clock: Callable[[], float] = time.time
    chance: random.Random = field(default_factory=lambda: random.Random(os.urandom(16)))
    is_gone: Callable[[str], bool] = system.is_gone

    has_editor: Callable[[str, bool], bool] = editors.has_open

    def token(self) -> str:
        return f"{self.chance.getrandbits(48):012x}"
