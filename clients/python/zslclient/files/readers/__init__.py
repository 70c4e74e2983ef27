"""One module for each kind of content that users' files hold. Nothing is unpickled, and an error names the file."""
