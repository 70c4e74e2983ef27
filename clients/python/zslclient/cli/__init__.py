"""The `zsl` command. A command imports what is heavy only when it runs."""
