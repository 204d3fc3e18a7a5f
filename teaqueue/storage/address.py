"""The file in which a server says where it listens."""

import json
from typing import NamedTuple

from teaqueue.storage import state_folder
from teaqueue.storage.disk import Disk
from teaqueue.storage.lock import Lock
from teaqueue.storage.paths import Paths


class Address(NamedTuple):
    host: str
    listen: str
    port: int
    pid: int  # 0 once the server has stopped.
    queue_id: str


def write_address(disk: Disk, paths: Paths, address: Address) -> bytes:
    text = json.dumps({**address._asdict(), "home": state_folder.home(disk, paths)})
    disk.create(paths.in_state("address.new"), [content := text.encode() + b"\n"])
    disk.rename(paths.in_state("address.new"), paths.in_state("address"))
    return content


def read_address(disk: Disk, paths: Paths) -> Address | None:
    """Where the last server of this queue listened. It is kept after a stop, for the port."""
    try:
        fields = json.loads(disk.open(paths.in_state("address")).read(0, 65536))
        is_home = state_folder.is_home(disk, paths, fields.pop("home"))
        if not (is_home or Lock(disk, paths.in_state("server.lock")).is_claimed_through_another_mount()):
            return None  # The folder is a copy, and the address is the original's.
        address = Address(**fields)
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None
    is_sound = list(map(type, address)) == [str, str, int, int, str] and 0 < address.port < 65536
    return address if is_sound else None
