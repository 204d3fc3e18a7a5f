"""--memfree and --load: holding back a line while the host has no room for it."""
