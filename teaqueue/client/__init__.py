"""A feeder that talks to the server, a runner for each kind of worker, and the buffer between them."""
