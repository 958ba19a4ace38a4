"""Terminal views and the browser panel, as clients of the control socket."""
