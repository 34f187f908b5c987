"""A whole analysis of a user's table, for `replication effects`."""
