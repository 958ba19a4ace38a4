"""The panel's page in Chromium, commanding a real daemon."""

import json
import shutil
import signal
import tempfile
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest

from sild.paths import SHIPPED_DIRECTORY
from tests.support.daemons import start_daemon, wait_until
from tests.support.panel import start_panel
from tests.support.recordings import INJECTION_STRINGS

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

DAEMON_FLAGS = ("--tick-hz", 10, "--altitude", "FL300", "--speed", 270)
CONTROLLER = """
from sild import Controller, parameter

class Trim(Controller):
    name = "<i>trim</i>"
    inputs = ()
    outputs = ("elevator",)
    telemetry = ("elevator",)
    weights = parameter([1.0, 2.0], 0.0, 5.0, "<b>unused</b>")

    def reset(self, state, signals):
        self.elevator = signals.elevator

    def step(self, state, signals, dt_s):
        signals.elevator = self.elevator
"""


@pytest.fixture(scope="module")
def socket():
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory, "sild.sock")


def wait_for_text(browser, selector, expected):
    wait_until(lambda: expected in " ".join(browser.get_texts(selector)), period_s=0.1)


def is_stale(browser):
    return browser.run("document.querySelector('#stale').checkVisibility()")


def choose_option(browser, selector, text):
    wait_for_text(browser, f"{selector} option", text)
    browser.run(
        f"{{const node = document.querySelector('{selector} select'); node.focus();"
        f"[...node.options].find((option) => option.text === {text!r}).selected = true}}"
    )
    browser.click(f"{selector} button")


def wait_for_target(daemon, name, expected):
    daemon.wait_for_status(lambda status: status["targets"][name] == expected)


def check_axes_and_targets(browser, daemon):
    wait_for_text(browser, "#pitch-mode", "ALT HOLD")
    browser.click("#disengage")
    wait_for_text(browser, "#notice", "DISENGAGED: release was requested")
    browser.click("#engage-thrust")
    wait_for_text(browser, "#thrust-mode", "SPEED")
    assert daemon.get_status()["engaged_axes"] == ["thrust"]
    assert browser.get_texts("#annunciator strong") == ["SPEED", "OFF", "OFF"]
    browser.click("#engage-all")
    wait_for_text(browser, "#roll-mode", "HDG SEL")
    for window, text, target, expected in (
        ("speed", "265", "speed_kt", 265),
        ("speed", ".74", "mach", 0.74),
        ("heading", "359", "heading_deg", 359),
        ("altitude", "FL305", "altitude_ft", 30_500),
        ("altitude", "30,200", "altitude_ft", 30_200),
        ("cost-index", "35", "cost_index", 35),
    ):
        browser.submit_text(f"#{window}-input", text)
        wait_for_target(daemon, target, expected)
    browser.click("#speed-econ")
    wait_for_text(browser, "#thrust-mode", "ECON")

    browser.submit_text("#altitude-input", "90000")
    wait_for_text(browser, "#refusal", "REFUSED: altitude 90000 ft must be from")
    wait_until(lambda: browser.run("document.querySelector('#altitude-input').value") == "30200")
    browser.submit_text("#speed-input", "2x0")
    wait_for_text(browser, "#refusal", "not a number")


def check_keyboard_and_touch(browser, daemon):
    browser.run("document.querySelector('#heading-input').focus()")
    for key in ("ArrowUp", "PageUp"):
        browser.press_key(key)
    wait_for_target(daemon, "heading_deg", 10)
    for key in ("Tab", "Enter"):
        browser.press_key(key)
    daemon.wait_for_status(lambda status: status["engaged_axes"] == ["thrust", "pitch"])
    browser.press_key("D", modifiers=8)
    daemon.wait_for_status(lambda status: status["mode"] == "observing")

    browser.set_viewport(390, 800)
    assert browser.run("document.documentElement.scrollWidth") <= 390
    browser.tap("#engage-all")
    wait_for_text(browser, "#roll-mode", "HDG SEL")
    browser.submit_text("#altitude-input", "30000")
    wait_for_target(daemon, "altitude_ft", 30_000)
    browser.tap("#altitude [data-steps='10']")
    wait_for_target(daemon, "altitude_ft", 31_000)
    browser.set_viewport(1400, 960)


def check_controllers_and_schedule(browser, daemon, schedule):
    browser.click("[data-name=pid] summary")
    browser.submit_text("[data-name=pid] [name=kp]", "0.07")
    wait_for_text(browser, "#schedule", "Set by handkp")
    assert daemon.get_status()["gains"]["kp"] == 0.07
    choose_option(browser, "#use", "<i>trim</i>")
    wait_for_text(browser, "#controller-list summary", "<i>trim</i>")
    browser.click("[data-name*=trim] summary")
    browser.submit_text("[name=weights]", "[3, 4]")
    daemon.wait_for_status(
        lambda status: status["controllers"]["<i>trim</i>"]["parameters"] == {"weights": [3, 4]}
    )
    choose_option(browser, "#signal-picker", "<i>trim</i>.elevator")
    wait_for_text(browser, "#plots text", "<i>trim</i>.elevator")

    first_digest = daemon.get_status()["schedule"]["digest"]
    content = json.loads(schedule.read_text())
    schedule.write_text(json.dumps(content | {"entries": content["entries"][:1]}))
    browser.click("#reload")
    daemon.wait_for_status(lambda status: status["schedule"]["entries"] == 1)
    browser.click("#rollback")
    daemon.wait_for_status(lambda status: status["schedule"]["digest"] == first_digest)


def check_route(browser, daemon, route):
    rows = (f'"{name}",45,{-29.5 + index},30000\n' for index, name in enumerate(INJECTION_STRINGS))
    route.write_text("name,lat,lon,altitude_ft\n" + "".join(rows))
    daemon.client.route(route)
    for chart in ("#map", "#profile"):
        wait_for_text(browser, f"{chart} text", "</script><img src=x")
    wait_for_text(browser, "#events", route.name)
    assert browser.get_texts("img, b, i, text a, tspan[style*=italic]") == []
    # A heading cancels the route, so a step only preselects it.
    browser.click("#heading [data-steps='1']")
    assert browser.run("document.querySelector('#heading .apply').checkVisibility()")
    assert daemon.get_status()["route"]
    browser.click("#heading .apply")
    daemon.wait_for_status(lambda status: status["route"] is None)


def test_page_commands_the_daemon_and_recovers_from_restarts(browser, socket, tmp_path):
    """It is one test, because each start of the daemon, the panel and the page costs seconds."""
    schedule = Path(shutil.copy(SHIPPED_DIRECTORY / "config" / "schedules" / "b738.json", tmp_path))
    (tmp_path / "trim.py").write_text(CONTROLLER)
    flags = (*DAEMON_FLAGS, "--schedule", schedule, "--plugins", tmp_path)
    with start_panel("panel", "--socket", socket) as url:
        with start_daemon(tmp_path, *flags, socket=socket) as daemon:
            browser.set_viewport(1400, 300)  # with the charts out of view, they are not drawn
            browser.open(url)
            check_axes_and_targets(browser, daemon)
            check_keyboard_and_touch(browser, daemon)
            check_controllers_and_schedule(browser, daemon, schedule)
            check_route(browser, daemon, tmp_path / "<b>route.csv")
            assert not [
                text for text in browser.get_texts("dd, p, text") if "NaN" in text or "undefined" in text
            ]
            browser.set_viewport(1400, 300)
            daemon.process.send_signal(signal.SIGSTOP)
            try:
                wait_until(lambda: is_stale(browser), period_s=0.1)
            finally:
                daemon.process.send_signal(signal.SIGCONT)
            wait_until(lambda: not is_stale(browser), period_s=0.1)
        wait_for_text(browser, "#stale", "no daemon answers")
        assert browser.run("document.querySelector('#engage-all').matches(':disabled')")
        assert browser.errors == []
    wait_for_text(browser, "#stale", "no connection to sild panel")
    with (
        start_panel("panel", "--socket", socket, "--listen", urlsplit(url).netloc),
        start_daemon(tmp_path, *DAEMON_FLAGS, socket=socket) as daemon,
    ):
        wait_for_text(browser, "#pitch-mode", "ALT HOLD")
        browser.click("#disengage")
        daemon.wait_for_status(lambda status: status["mode"] == "observing")
        # The browser itself logs each attempt to connect while the panel is down.
        assert [error for error in browser.errors if "WebSocket connection to" not in str(error)] == []


def test_demo_serves_the_panel(tmp_path):
    with start_panel("demo", "--panel", "--log-dir", tmp_path) as url, urlopen(url) as response:
        assert b"DISENGAGE" in response.read()
    assert "azores.csv" in next(tmp_path.glob("*/events.jsonl")).read_text()
