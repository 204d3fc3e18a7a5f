"""Connections, the watcher and timers around the engine."""
