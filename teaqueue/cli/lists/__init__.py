"""Where the lines of a run come from: a queue file, stdin or `:::`."""
