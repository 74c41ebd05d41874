"""Studies of a user's file: a module for each command, turning a ``Dataset`` into ``Results``."""
