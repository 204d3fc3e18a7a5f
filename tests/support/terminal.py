"""A real terminal, in tmux."""

import os
import subprocess

from tests.support.folder import wait_for


class Terminal:
    def __init__(self, folder, columns=80, rows=24, env=()):
        self._tmux = ["tmux", "-u", "-f", os.devnull, "-L", f"teaqueue-{os.urandom(4).hex()}"]
        environment = os.environ | {"PS1": "$ ", "LANG": "C.UTF-8"} | dict(env)
        start = [
            "new-session",
            "-d",
            "-x",
            str(columns),
            "-y",
            str(rows + 1),
            "-c",
            folder,
            "bash",
            "--norc",
            "--noprofile",
        ]
        subprocess.run([*self._tmux, *start], env=environment, check=True)
        self.resize(columns, rows)
        self.shows("$")

    def tmux(self, *words):
        return subprocess.run([*self._tmux, *words], capture_output=True, text=True, check=True).stdout

    def type(self, text):
        self.tmux("send-keys", "-l", text)
        self.press("Enter")

    def press(self, key):
        self.tmux("send-keys", key)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", str(columns), "-y", str(rows))

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def everything(self):
        return self.screen("-J", "-S", "-")

    def shows(self, *texts):
        try:
            return wait_for(lambda: all(text in (screen := self.screen()) for text in texts) and screen)
        except AssertionError:
            raise AssertionError(f"{texts} never appeared in:\n{self.screen()}") from None

    def scrolls_whole(self):
        lower, height = self.tmux("display", "-p", "#{scroll_region_lower} #{pane_height}").split()
        return int(lower) == int(height) - 1

    def close(self):
        self.tmux("kill-server")
