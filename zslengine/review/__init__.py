"""What a person should look at in the data: labels that are likely wrong, and groups that may be new classes."""
