"""Real file systems, mounted for one test."""

import contextlib
import os
import shutil
import subprocess

from tests.support.folder import needs

_SFTP_SERVER = "/usr/lib/openssh/sftp-server"
_PROGRAMS = {
    "bind": ["mount"],
    "bindfs": ["bindfs"],
    "sshfs": ["sshfs", _SFTP_SERVER],
    "mergerfs": ["mergerfs"],
    "exfat": ["mkfs.exfat", "mount.exfat-fuse", "losetup"],
    "rclone": ["rclone"],
    "rclone without a cache": ["rclone"],
}


def needs_mount(kind):
    return needs(*_PROGRAMS[kind], root=True)


def _run(*words):
    return subprocess.run(list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


class Mount:
    """`point` shows the files of `backing`, with each program's default options."""

    def __init__(self, kind, folder):
        self.kind, self.point, self.backing = kind, folder / "mounted", folder / "backing"
        self._folder = folder
        self.point.mkdir()
        self.backing.mkdir()
        self.mount()

    def mount(self):
        point, backing, folder = self.point, self.backing, self._folder
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "check": True}
        if self.kind == "exfat":
            with open(image := folder / "image", "wb") as file:
                file.truncate(32 << 20)
            _run("mkfs.exfat", image)
            device = _run("losetup", "--find", "--show", image)
            subprocess.run(["mount.exfat-fuse", device, point], **quiet)
            _run("losetup", "--detach", device)  # It goes once it is unmounted.
            return
        (ssh := folder / "ssh").write_text(f"#!/bin/sh\nexec {_SFTP_SERVER}\n")  # No network is needed.
        ssh.chmod(0o755)
        rclone = [
            "rclone",
            "mount",
            "--config",
            os.devnull,
            "--daemon",
            "--cache-dir",
            folder / "cache",
            backing,
            point,
        ]
        words = {
            "bind": ["mount", "--bind", backing, point],
            "bindfs": ["bindfs", backing, point],
            "sshfs": ["sshfs", "-o", f"ssh_command={ssh}", f"box:{backing}", point],
            "mergerfs": ["mergerfs", backing, point],
            "rclone": [*rclone, "--vfs-cache-mode", "writes"],
            "rclone without a cache": rclone,
        }
        subprocess.run(words[self.kind], **quiet)

    def unmount(self):
        with contextlib.suppress(subprocess.CalledProcessError):
            _run(shutil.which("umount"), "--lazy", "--quiet", self.point)
