"""Joins core and storage: the order of writes, recovery, and every verb."""
