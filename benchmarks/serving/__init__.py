"""The server under load, beside other servers that run the same models."""
