"""The console, as `herdmark console` serves it to Chromium."""

import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from conftest import HERDMARK
from herdmark.frames.writer import VideoWriter
from herdmark.sim.clip import Clip, herd_of
from herdmark.weights import default_weights
from office import NASTY
from servers import installed

PHONE = {"width": 360, "height": 740}


@contextmanager
def console():
    """Yields the first key and the address."""
    with subprocess.Popen([HERDMARK, "console", "--port", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield [process.stdout.readline().split()[-1] for _ in range(2)]
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture
def page():
    chromium = installed("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page, faults = browser.new_page(viewport=PHONE), []
        page.set_default_timeout(240_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        yield page
    assert faults == []


def test_from_the_first_log_in_to_an_export(farm, page, tmp_path):
    with farm.writing() as books:
        books.row.models = books.row.models | {
            "segment": farm.objects.put("models", default_weights("student"))
        }
    clip = Clip(herd_of(list("abc"), np.random.default_rng(0)), 12, seed=1, fps=1, width=480)
    with VideoWriter(path := tmp_path / "pen.mp4", 1) as video:
        for second, rendering in enumerate(clip.renderings()):
            video.add(rendering.picture, second)
    (listed := tmp_path / "herd.csv").write_text("ID;PEN\n1042;3\n")

    def press(name, role="button"):
        page.get_by_role(role, name=name, exact=True).first.click()
        page.wait_for_load_state()
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    with console() as (key, url):
        page.goto(url)
        page.keyboard.type(key)
        press("Log in")
        press("home", "link")
        expect(page.get_by_text("Not enough seen")).to_be_visible()

        press("Files", "link")
        page.get_by_label("Herd list").set_input_files(listed)
        press("Preview")
        press("Import")
        expect(page.get_by_role("cell", name="arrives, pen 3")).to_be_visible()
        press("Files", "link")
        page.get_by_label("Video").set_input_files(path)
        page.get_by_label("Filmed from").fill("2026-03-01T10:00")
        press("Upload")
        press("Name the herd", "link")

        for number in ("1042", *NASTY):
            page.get_by_label("number").first.fill(number)
            page.keyboard.press("Enter")
            expect(page.get_by_role("status")).to_contain_text(number, timeout=240_000)
        press("Herd", "link")
        press(NASTY[0], "link")
        page.get_by_label("the animal to merge her into").fill("1042")
        press("Rename or merge")
        press("Merge them anyway")
        expect(page.get_by_role("heading", level=1)).to_have_text("1042")
        press("Undo")
        expect(page.get_by_role("status")).to_contain_text(f"Undone: {NASTY[0]} merged into 1042")

        press("Cameras", "link")
        page.get_by_text("default").click()
        for x, y in ((10, 10), (300, 10), (150, 150)):
            page.locator(".drawing svg").click(position={"x": x, "y": y})
        press("Save")
        assert len(page.get_by_label("Corners").first.input_value().split()) == 3

        press("Files", "link")
        for label in ("From", "To"):
            page.get_by_label(label, exact=True).fill("2026-03-01")
        with page.expect_download() as download:
            press("CSV")
        rows = download.value.path().read_text(encoding="utf-8-sig").splitlines()
    seen = {cells[0]: float(cells[-1]) < 1440 for cells in (row.split(",") for row in rows[1:])}
    assert seen.items() >= {"1042": True, NASTY[0]: True, "'=1+1": True}.items()
