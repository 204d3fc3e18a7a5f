"""Talking to the server: getting lines from it, and results to it."""
