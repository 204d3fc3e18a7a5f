"""A file for each command, or for a few that are alike. Each is imported only when it is called."""

import importlib

# Each verb's module. One that has several verbs names its commands after them.
VERBS = {
    "run": "run",
    "add": "add",
    "status": "status",
    "list": "listing",
    **dict.fromkeys(["cancel", "retry", "redo", "front"], "change"),
    **dict.fromkeys(["pause", "resume", "stop", "wait", "tidy"], "control"),
    "jobs": "jobs",
    "history": "history",
    "results": "results",
    "tail": "tail",
    "events": "events",
    "top": "top",
    "web": "web",
    "backup": "backup",
    "launch": "launch",
    "token": "token",
}


def find(module: str, verb: str) -> object:
    """One of our commands, or one of click's groups."""
    found = importlib.import_module(f"teaqueue.cli.verbs.{module}")
    return getattr(found, "command", None) or getattr(found, verb)
