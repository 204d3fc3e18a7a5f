"""Where the output of programs goes: to our own stdout and stderr, to files, and to the server."""
