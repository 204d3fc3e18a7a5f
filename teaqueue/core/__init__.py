"""Lines, options, counting and scheduling. No I/O, and the time is always an argument."""
