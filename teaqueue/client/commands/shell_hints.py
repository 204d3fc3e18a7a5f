"""What to say about a worker that is no program, but would mean something to a shell."""

import os
import re

BUILTINS = frozenset(
    [
        "cd",
        "eval",
        "exec",
        "exit",
        "export",
        "source",
        ".",
        ":",
        "set",
        "read",
        "if",
        "for",
        "while",
        "case",
        "[[",
    ]
)


def is_exported_function(name: str) -> bool:
    return f"BASH_FUNC_{name}%%" in os.environ


def hint_for_missing(worker: str) -> str:
    if is_exported_function(worker):
        return f"It is a function of bash, so it needs --shell: --shell '{worker} {{}}'"
    if worker == "{}":
        return "To run each line as a command, give --shell and no worker."
    if worker in BUILTINS or re.search(r"[|&;<>$`(){}*]|^\w+=", worker):
        return "If it is shell code, add --shell before it."
    if " " in worker:
        return "Give the program and its arguments as separate words, or add --shell before it."
    return "Check its name."
