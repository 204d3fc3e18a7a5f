"""Starting clients on other hosts."""
