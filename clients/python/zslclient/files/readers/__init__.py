"""Readers of users' files (docs/reference/formats.md). Nothing is unpickled, and an error names the file."""
