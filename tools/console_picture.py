"""Makes the README's picture of the console, on the built-in example. It needs `chromium` on PATH.

.venv/bin/python -m tools.console_picture
"""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from zslclient import Client, import_dataset
from zslclient.demo.glyphs import write_example
from zslclient.demo.local_server import local_server

PICTURE = Path(__file__).parents[1] / "docs" / "console.png"
_NAME = "glyphs"


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        local_server(Path(folder), http=True) as server,
        Client(server.address, tls=False) as client,
    ):
        import_dataset(client, _NAME, write_example(Path(folder)).pack)
        client.train(_NAME, "gaussian")
        client.set_routing(_NAME, 0.95)
        screenshot = _screenshot(f"http://{server.http_address}/#/c/{_NAME}/accuracy")
    Image.open(io.BytesIO(screenshot)).convert("RGB").quantize(dither=Image.Dither.NONE).save(PICTURE, optimize=True)


def _screenshot(url: str) -> bytes:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1240, "height": 720}, device_scale_factor=1.5)
        page.goto(url)
        page.get_by_role("heading", name="Confusions").wait_for()
        return page.screenshot()


if __name__ == "__main__":
    main()
