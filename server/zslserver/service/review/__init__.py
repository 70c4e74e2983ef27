"""What a person should look at: rows worth labelling, mistakes, wrong labels, and groups that may be new classes."""
