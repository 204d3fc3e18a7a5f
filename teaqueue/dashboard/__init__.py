"""The browser dashboard. It reaches a queue only by requests, as the commands do."""
