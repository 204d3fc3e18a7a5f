"""Queue and AsyncQueue."""
