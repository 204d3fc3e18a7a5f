"""The token, TLS, and finding the server."""
