"""Training jobs: queued on DBOS, supervised by a worker, and run in a child process."""

# A worker that freezes inside a transaction holds its job's row for this long, and the takeover waits as long.
STALL_SECONDS = 15
