"""The page in a real browser, opened from a file with nothing beside it."""

import json
import os
import re
import shutil
import subprocess

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
BROWSER = next(filter(None, map(shutil.which, NAMES)), None)
PHONE, DESKTOP, SCREEN_HEIGHT = 360, 1280, 800
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--allow-file-access-from-files"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]

# A headless window cannot be as narrow as a phone, but a frame can.
FRAMES = f"""<!doctype html>
<iframe src="report.html" width="{PHONE}" height="{SCREEN_HEIGHT}"></iframe>
<iframe src="report.html" width="{DESKTOP}" height="{SCREEN_HEIGHT}"></iframe>
<pre></pre>
<script>
onload = () => document.querySelector("pre").textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({{contentDocument: page}}) => {{
    const all = selector => [...page.querySelectorAll(selector)];
    all("details").forEach(each => each.open = true);
    return {{
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      images: all("img").map(each => each.naturalWidth),
      addresses: all("[src], [href]").map(each => (each.src ?? each.getAttribute("href")).slice(0, 5)),
      requests: page.defaultView.performance.getEntriesByType("resource").length,
      scripts: page.scripts.length,
      verdictEnds: all("article").map(each => each.getBoundingClientRect().bottom),
    }};
  }}));
</script>
"""


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium or Chrome on PATH")
def test_the_page_is_self_contained_and_fits_phone_and_desktop(records, tmp_path):
    files = records.with_plan(exploration="unbroken" * 40).files()
    (tmp_path / "report.html").write_bytes(files["report.html"])
    (tmp_path / "frames.html").write_text(FRAMES, encoding="utf-8")
    profile, address = f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "frames.html").as_uri()
    command = [BROWSER, *FLAGS, profile, "--dump-dom", address]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    phone, desktop = json.loads(re.search("<pre>(.*)</pre>", done.stdout)[1])
    for page in (phone, desktop):
        assert (page["overflow"], page["requests"], page["scripts"]) == (0, 0, 0)
        assert len(page["images"]) == sum(name.endswith(".svg") for name in files) > 0
        assert all(page["images"])
        assert all(each.startswith(("data:", "#")) for each in page["addresses"])
    assert len(desktop["verdictEnds"]) == len(records.results.claims)
    assert max(desktop["verdictEnds"]) < SCREEN_HEIGHT
