"""Lists that are not in a queue file: from stdin, and from `:::`. Imported only when there may be one."""
