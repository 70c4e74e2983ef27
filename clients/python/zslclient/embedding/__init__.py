"""Encoders, which turn text and images into vectors. They run in the client: the server sees only the vectors."""
