"""Drawing on a terminal: the progress bar, and the views of `top`."""
