"""The control panel in the browser: a web server that is an ordinary client of the control socket."""
