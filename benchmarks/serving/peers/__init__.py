"""Programs that run in a peer's own environment. Each gives every row's best class and its probability."""
