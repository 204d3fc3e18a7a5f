"""From the worker's words and some lines to the arguments of one run."""
