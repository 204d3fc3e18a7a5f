"""Every verb, once, as a function from a request to its reply. `table.py` has the table of them."""
