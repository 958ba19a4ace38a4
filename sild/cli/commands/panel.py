from pathlib import Path

from sild.cli.output import print_json, print_line


def command(
    *, socket: Path | None = None, listen: str | None = None, new_token: bool = False, json: bool = False
) -> None:
    """Serve a control panel for the browser, and print its URL. It reconnects when the daemon restarts.

    Example: `sild panel`

    Parameters
    ----------
    socket
        The daemon's socket. The default is the configured one.
    listen
        HOST:PORT to serve on. The default is loopback; a tablet needs this machine's network address.
    new_token
        Replace the token, so that the earlier URL stops working.
    json
        Print the URL as one JSON object.
    """
    from sild.ui.panel.server import serve_panel

    serve_panel(
        socket,
        listen,
        new_token=new_token,
        on_ready=lambda url: print_json({"url": url}) if json else print_line(url),
    )
