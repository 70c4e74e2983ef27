"""The guard against a worse model, routing, and "none of these", on BANKING77 through a real server."""
