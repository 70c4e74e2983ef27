"""Readers of users' files (docs/formats.md). Nothing is unpickled, and an error names the file."""
