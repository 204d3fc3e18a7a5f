"""Running workers: a process for each line, or a stream."""
