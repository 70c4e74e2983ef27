"""Users' files. `formats` opens them, `readers` says what they hold, and `writers` makes new ones."""
