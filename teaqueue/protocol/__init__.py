"""Messages to bytes and back. No sockets."""
