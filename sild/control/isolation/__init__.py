"""Controllers that run in a child process."""
