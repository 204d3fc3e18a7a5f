"""One feeder, and a runner for each kind of worker."""
