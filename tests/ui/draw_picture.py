"""Draws the README's picture of the panel, in the demo's flight: python -m tests.ui.draw_picture"""

import io
import json
import tempfile
import time
from pathlib import Path

from PIL import Image

from sild.cli.panel_demo import start_panel_demo
from tests.support.browser import start_chromium
from tests.support.daemons import wait_until
from tests.support.panel import start_panel

PICTURE = Path(__file__).parents[2] / "docs" / "panel.png"
_REMOVE_TEXT = """
for (const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT); walker.nextNode(); )
  walker.currentNode.data = walker.currentNode.data.replaceAll(%s, "");
"""

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory,
        start_chromium(Path(directory, "profile")) as browser,
        start_panel_demo(Path(directory, "runs"), speed_up=30) as client,
        start_panel("panel", "--socket", client.path, "--listen", "127.0.0.1:0") as url,
    ):
        browser.set_viewport(1920, 1080, "dark")
        browser.open(url)
        wait_until(lambda: client.status()["route"]["distance_nm"] > 130, timeout_s=600, period_s=1)
        time.sleep(1)
        browser.run(_REMOVE_TEXT % json.dumps(f"{PICTURE.parents[1]}/"))  # the checkout's path, in an event
        Image.open(io.BytesIO(browser.capture_screenshot())).quantize(128, Image.Quantize.FASTOCTREE).save(
            PICTURE, optimize=True
        )
    print(f"Wrote {PICTURE}, {PICTURE.stat().st_size:,} bytes.")
