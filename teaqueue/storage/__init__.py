"""The files of a queue. Every write goes through disk.py."""
