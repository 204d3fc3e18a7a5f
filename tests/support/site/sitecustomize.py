"""Loaded by every Python process that a test starts, to change what the system seems to offer."""

import errno
import os

WITHOUT = os.environ.get("TEST_WITHOUT", "").split(",")


def _move_default_port(port):
    """So that no test ever takes or calls the port of a real queue."""
    import socket

    def moved(address):
        return (address[0], port, *address[2:]) if address[1] == 8327 else address

    bind, connect = socket.socket.bind, socket.socket.connect
    socket.socket.bind = lambda self, address: bind(self, moved(address))
    socket.socket.connect = lambda self, address: connect(self, moved(address))


def _failing(code):
    def fail(*_, **__):
        raise OSError(code, os.strerror(code))

    return fail


if os.environ.get("TEST_DEFAULT_PORT"):
    _move_default_port(int(os.environ["TEST_DEFAULT_PORT"]))
if "linux" in WITHOUT:
    from teaqueue import system

    system.has_writer = system.exit_descriptor = system.second_reader = lambda _: None
    system.file_system_of = lambda _: None
    system.process_folders = list
    system.is_byte_marked = lambda *_: False
    system.exchange = lambda *_: False
if "locks" in WITHOUT:
    import fcntl

    fcntl.flock = _failing(errno.ENOLCK)
if "links" in WITHOUT:
    os.link = _failing(errno.EPERM)
if "true exchange" in WITHOUT:
    from teaqueue import system

    system.exchange = lambda a, b: not os.replace(a[1], b[1], src_dir_fd=a[0], dst_dir_fd=b[0])
if folder_error := os.environ.get("TEST_FOLDER_SYNC"):
    import stat

    def _fsync(descriptor, real=os.fsync):
        is_folder = stat.S_ISDIR(os.fstat(descriptor).st_mode)
        (_failing(getattr(errno, folder_error)) if is_folder else real)(descriptor)

    os.fsync = _fsync
if clock_file := os.environ.get("TEST_CLOCK_IS_AHEAD_WHILE"):
    import time

    time.time = lambda real=time.time: real() + 365 * 86400 * os.path.exists(clock_file)
