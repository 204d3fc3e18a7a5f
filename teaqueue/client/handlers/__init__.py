"""Running Python handlers: on threads, as tasks, or in processes."""
