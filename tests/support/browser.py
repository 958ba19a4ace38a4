"""Headless Chromium, driven over its DevTools pipe."""

import base64
import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from itertools import count

import pytest

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1280,1000"),
    *("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--remote-debugging-pipe"),
    "--allow-pre-commit-input",  # or a click just after loading can be dropped
    # These save seconds of CPU time: the first window and the browser's own interface are never used.
    *(
        "--no-startup-window",
        "--disable-extensions",
        "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI",
    ),
)
KEY_CODES = {"Tab": 9, "Enter": 13}


class Browser:
    """`errors` collects console messages, exceptions, dialogs and requests for anything but the page."""

    def __init__(self, connection):
        self._connection, self._buffer, self._ids = connection, b"", count(1)
        self._session, self._allowed_prefixes, self._events, self.errors = {}, (), set(), []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._buffer:
            received = self._connection.recv(1 << 20)
            assert received, "Chromium closed the connection"
            self._buffer += received
        text, _, self._buffer = self._buffer.partition(b"\0")
        message = json.loads(text)
        method = message.get("method")
        self._events.add(method)
        if method in (
            "Runtime.consoleAPICalled",
            "Runtime.exceptionThrown",
            "Log.entryAdded",
            "Page.javascriptDialogOpening",
        ):
            self.errors.append(message)
        if method == "Network.requestWillBeSent":
            url = message["params"]["request"]["url"]
            if not url.startswith(self._allowed_prefixes):
                self.errors.append(url)
        return message

    def call(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._connection.sendall(json.dumps(request).encode() + b"\0")
        while (reply := self._receive()).get("id") != request["id"]:
            pass
        assert "result" in reply, reply
        return reply["result"]

    def open(self, location):
        """`location` is a file's path, or a URL, whose origin the page may then request."""
        url = location if isinstance(location, str) else location.as_uri()
        self._allowed_prefixes = ("data:", "blob:", url.partition("?")[0])
        self._events, self.errors = set(), []
        self.call("Page.navigate", url=url)
        while "Page.loadEventFired" not in self._events:
            self._receive()

    def run(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def get_texts(self, selector):
        return self.run(f"[...document.querySelectorAll({selector!r})].map((node) => node.textContent)")

    def set_viewport(self, width_px, height_px, color_scheme="light"):
        size = {"width": width_px, "height": height_px}
        self.call("Emulation.setDeviceMetricsOverride", **size, deviceScaleFactor=1, mobile=False)
        self.call(
            "Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": color_scheme}]
        )

    def capture_screenshot(self):
        """Return the viewport as a PNG."""
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def dispatch_mouse_events(self, selector, *events, **options):
        """Each event is a type, like Pressed, and a position as fractions of the element's size."""
        box = self.run(
            f"{{const node = document.querySelector({selector!r}); node.scrollIntoView();"
            "node.getBoundingClientRect().toJSON()}"
        )
        for kind, x_fraction, y_fraction in events:
            position = {"x": box["x"] + x_fraction * box["width"], "y": box["y"] + y_fraction * box["height"]}
            self.call(
                "Input.dispatchMouseEvent",
                type=f"mouse{kind}",
                button="left",
                **position,
                **{"clickCount": 1} | options,
            )

    def get_center(self, selector):
        return self.run(
            f"{{const node = document.querySelector({selector!r}); node.scrollIntoView({{block: 'nearest'}});"
            "const box = node.getBoundingClientRect();"
            "({x: box.x + box.width / 2, y: box.y + box.height / 2})}"
        )

    def click(self, selector):
        position = self.get_center(selector)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **position)

    def tap(self, selector):
        for kind, points in (("touchStart", [self.get_center(selector)]), ("touchEnd", [])):
            self.call("Input.dispatchTouchEvent", type=kind, touchPoints=points)

    def press_key(self, key, **options):
        codes = {"windowsVirtualKeyCode": KEY_CODES.get(key, 0), "text": "\r" if key == "Enter" else ""}
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, **codes, **options)
        self.call("Input.dispatchKeyEvent", type="keyUp", key=key, **options)

    def submit_text(self, selector, text):
        """Replace an input's text, and press Enter."""
        self.run(f"{{const node = document.querySelector({selector!r}); node.focus(); node.select()}}")
        self.call("Input.insertText", text=text)
        self.press_key("Enter")

    def drag(self, selector, start, end, **options):
        self.dispatch_mouse_events(
            selector, ("Pressed", *start), ("Moved", *end), ("Released", *end), **options
        )


@contextmanager
def start_chromium(profile):
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not executable:
        assert not os.environ.get("CI"), "Chromium is missing"
        pytest.skip("Chromium is absent")
    flags = [*FLAGS, f"--user-data-dir={profile}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    parent_socket, child_socket = socket.socketpair()
    parent_socket.settimeout(120)
    # Chromium reads commands on descriptor 3 and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&0 </dev/null >/dev/null 2>&1', "sh", executable, *flags]
    with parent_socket, subprocess.Popen(command, stdin=child_socket) as process:
        child_socket.close()
        try:
            yield Browser(parent_socket)
        finally:
            process.terminate()
