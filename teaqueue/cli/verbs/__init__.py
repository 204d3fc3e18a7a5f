"""A file for each command, or for a few that are alike. Each is imported only when it is called."""
