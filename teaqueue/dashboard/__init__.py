"""The browser dashboard, built on the Python API alone."""
