"""Refuses the writes that would fill the disk, since on a full one even deleting fails."""
