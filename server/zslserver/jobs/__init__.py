"""Training jobs: queued on DBOS, supervised by a worker, and run in a child process."""
