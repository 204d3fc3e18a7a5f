"""`Queue.map`: a function over items, with results that outlive the program."""
