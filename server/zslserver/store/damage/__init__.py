"""Finds what is damaged in a database, and copies all the rest to a new one."""
