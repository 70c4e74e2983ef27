"""The connection to a server, its retries, and the conversion of values to and from messages."""
