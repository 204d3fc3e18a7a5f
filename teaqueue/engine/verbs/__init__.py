"""Every verb, once, as a function from a request to its reply. `requests.py` has the table of them."""
