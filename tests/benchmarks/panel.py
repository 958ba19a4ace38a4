"""Click latency, ten open pages and a page's memory: python -m tests.benchmarks.panel [MINUTES]

MINUTES (60 by default) of statuses and chart updates are delivered as fast as the page can draw them.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import psutil

from tests.support.browser import start_chromium
from tests.support.daemons import start_daemon, wait_until
from tests.support.panel import start_panel

CLICK_COUNT = 50
STATUSES_PER_MINUTE = 300
CHART_UPDATES_PER_MINUTE = 182
FAST_PANEL = """
import sys
from sild.ui.panel import gateway, server
gateway._STATUS_PERIOD_S, gateway._MIN_STATUS_PERIOD_S, gateway._DETAIL_PERIOD_S = 0.031, 0.03, 0.15
server.serve_panel(sys.argv[1], "127.0.0.1:0")
"""
# Removes the pause between chart updates, and counts them and the statuses.
FAST_PAGE = """
globalThis.counts = {statuses: 0, charts: 0};
const startTimer = setTimeout;
setTimeout = (callback, delayMs, ...rest) => {
  counts.statuses += callback.name === "setStale";
  counts.charts += callback.name === "drawNextChart";
  return startTimer(callback, callback.name === "drawNextChart" ? 0 : delayMs, ...rest);
};
"""


def open_page(browser, url):
    browser.set_viewport(1920, 1080)
    browser.open(url)
    wait_until(lambda: len(browser.get_texts(".js-plotly-plot")) == 3, period_s=0.2)


def measure_latency_ms(daemon, prepare_command):
    """From calling the result of `prepare_command` until the daemon's event about it has come back."""
    notifications, latencies_ms = daemon.client.subscribe(["events"]), []
    for index in range(CLICK_COUNT):
        time.sleep(0.6 + 0.01 * index)  # varies the phase of the click against the charts' updates
        send_command = prepare_command((1, -1)[index % 2])
        time.sleep(0.08)  # the duration of a typical press
        start_s = time.perf_counter()
        send_command()
        next(event for _, event in notifications if event["event"] == "set_targets")
        latencies_ms.append(1000 * (time.perf_counter() - start_s))
    return {"median": round(median(latencies_ms), 1), "max": round(max(latencies_ms), 1)}


def press_speed_step(browser, step_kt):
    """Press the mouse button, and return the function that releases it, which is the click."""
    position = browser.get_center(f"#speed [data-steps='{step_kt}']")
    dispatch_event = partial(
        browser.call, "Input.dispatchMouseEvent", button="left", clickCount=1, **position
    )
    dispatch_event(type="mousePressed")
    return partial(dispatch_event, type="mouseReleased")


def measure_ticks(daemon, duration_s=20):
    process = psutil.Process(daemon.process.pid)
    process.cpu_percent()
    missed_before = daemon.get_status()["tick"]["missed"]
    time.sleep(duration_s)
    tick = daemon.get_status()["tick"]
    return {
        "missed": tick["missed"] - missed_before,
        "late_p99_us": tick["late_p99_us"],
        "cpu_pct": process.cpu_percent(),
    }


def measure_clicks_and_pages(browser, daemon):
    with start_panel("panel", "--socket", daemon.socket, "--listen", "127.0.0.1:0") as url:
        print("ticks, no page       ", measure_ticks(daemon))
        socket_ms = measure_latency_ms(
            daemon, lambda step_kt: partial(daemon.client.set, speed_kt=260 + step_kt)
        )
        print("socket call, ms      ", socket_ms)
        open_page(browser, url)
        print("click, ms            ", measure_latency_ms(daemon, partial(press_speed_step, browser)))
        targets = [browser.call("Target.createTarget", url=url, newWindow=True) for _ in range(9)]
        time.sleep(20)  # for the pages to load
        print("ticks, ten pages     ", measure_ticks(daemon))
        for target in targets:
            browser.call("Target.closeTarget", **target)
        browser.open("about:blank")


def measure_memory(browser, daemon, duration_min):
    command = [sys.executable, "-c", FAST_PANEL, daemon.socket]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            browser.call("Page.addScriptToEvaluateOnNewDocument", source=FAST_PAGE)
            open_page(browser, process.stdout.readline().strip())
            for minute in range(5, duration_min + 1, 5):
                status_count, chart_count = minute * STATUSES_PER_MINUTE, minute * CHART_UPDATES_PER_MINUTE
                while browser.run(f"counts.statuses < {status_count} || counts.charts < {chart_count}"):
                    time.sleep(1)
                daemon.client.set(speed_kt=260 + minute % 2)
                browser.call("HeapProfiler.collectGarbage")
                heap_mb = browser.call("Runtime.getHeapUsage")["usedSize"] / 1e6
                print(
                    f"page after {minute:2} min     heap {heap_mb:.1f} MB",
                    browser.call("Memory.getDOMCounters"),
                    browser.run("counts"),
                    flush=True,
                )
        finally:
            process.terminate()


if __name__ == "__main__":
    print("Targets: a click within 100 ms, no tick missed for ten pages, and no growth of the page's memory.")
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory,
        start_chromium(Path(directory, "profile")) as browser,
        start_daemon(Path(directory)) as daemon,
    ):
        measure_clicks_and_pages(browser, daemon)
        route = Path(directory, "route.csv")
        route.write_text("name,lat,lon,altitude_ft\nA,45,-30,35000\nB,46,-25,\nC,45,-20,\nD,47,-15,9000\n")
        daemon.client.route(route)
        measure_memory(browser, daemon, int(sys.argv[1]) if sys.argv[1:] else 60)
