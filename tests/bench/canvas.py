"""Opens the canvas in Chromium and pans it, and prints what the page itself measured.

Run `python -m tests.bench.canvas [NODES]`.
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from tests.report.diagram.graphs import random_graph
from tests.support import GIT_ENVIRONMENT, seeded
from tests.ui.browser import launched_browser
from tests.ui.served import served

# From the start of navigation until the frame with all cards has been painted.
_OPEN = """async (count) => {
  const frame = () => new Promise(requestAnimationFrame);
  while (document.querySelectorAll(".card").length < count) await frame();
  await frame();
  await frame();
  return performance.now();
}"""
_PAN = """async () => {
  const times = [];
  for (let step = 0; step <= 180; step++) {
    const turn = { deltaX: step < 90 ? 24 : -24, deltaY: step < 90 ? 4 : -4, cancelable: true };
    document.querySelector(".stage").dispatchEvent(new WheelEvent("wheel", turn));
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, index) => time - times[index]);
}"""


def main(size):
    os.environ.update(GIT_ENVIRONMENT)
    with tempfile.TemporaryDirectory() as folder:
        repo = seeded(Path(folder) / "repo")
        repo.write("graph.yaml", random_graph(size))
        with launched_browser() as browser:
            opens = []
            for _ in range(5):
                with served(repo) as (ui, _):
                    page = browser.new_page(viewport={"width": 1440, "height": 900})
                    page.goto(ui.url, wait_until="commit")
                    opens.append(page.evaluate(_OPEN, size))
                    near = page.evaluate(_PAN)
                    page.get_by_role("button", name="Fit").click()
                    whole = page.evaluate(_PAN)
                    page.close()
    print(f"{size} nodes open in {statistics.median(opens):.0f} ms (median of 5; slowest {max(opens):.0f})")
    for view, frames in (("at reading size", near), ("with the whole graph in view", whole)):
        slow = statistics.quantiles(frames, n=20)[-1]
        print(f"a frame while panning {view}: median {statistics.median(frames):.1f} ms, p95 {slow:.1f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
