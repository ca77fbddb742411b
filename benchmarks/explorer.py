"""How fast the explorer scrolls through a volume, with a 3-D region marked, in headless Chromium with no GPU.

python -m benchmarks.explorer
"""

import tempfile
from pathlib import Path

from playwright.sync_api import Page

import cbir
from benchmarks.data import SHARED
from cbir.web.server import Explorer
from tests import browsers

_SCROLL = """async (count) => {
    const [picture, start] = [document.querySelector(".stage .picture"), performance.now()];
    for (let n = 0; n < count; n++) {
        picture.dispatchEvent(new WheelEvent("wheel", { deltaY: -100, cancelable: true }));
        await new Promise(requestAnimationFrame);
    }
    return performance.now() - start;
}"""


def scroll(page: Page, count: int) -> tuple[float, float]:
    """Slices a second, one to a frame of the screen, and the page's own CPU milliseconds for each."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy() -> float:
        return {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}[
            "TaskDuration"
        ]

    before, milliseconds = busy(), page.evaluate(_SCROLL, count)
    return 1000 * count / milliseconds, 1000 * (busy() - before) / count


def main() -> None:
    file = min((SHARED / "data" / "abdomen" / "images").iterdir())
    with tempfile.TemporaryDirectory() as folder, cbir.open(Path(folder) / "archive", idle=0) as archive:
        archive.add(file, progress=False)
        (volume,) = archive.volumes()
        with Explorer(archive, port=0).in_background() as explorer, browsers.chromium() as browser:
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            for plane, count in enumerate(volume.voxels().shape):
                page.goto(explorer.link(f"image/{volume.id}?region=1&plane={plane}&at=0,0,0"))
                browsers.settle(page)
                rate, cpu = scroll(page, count - 1)
                print(f"plane {plane}: {count} slices, {rate:.0f} a second, {cpu:.1f} ms of the page's CPU for each")


if __name__ == "__main__":
    main()
