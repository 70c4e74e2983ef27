"""The database, which is the only state. A function that takes a session works inside the caller's transaction."""
