"""Drives the pages that the command writes, in headless Chromium. tools/browser_tests runs it."""

import csv
import io
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

COMMAND = Path(__file__).parents[2] / "bazel-bin/tools/tensorstow"
MARKUP = "</script><img src=x onerror=alert(1)><b>&amp;"
SMALL = [("left", 0, 10, 4096), ("right", 10, 20, 2048), (MARKUP, 10, 20, 1024)]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def draw(browser, tmp_path):
    """Opens a table's page, and checks afterwards that it made no error and no request."""
    page = browser.new_page(viewport={"width": 1200, "height": 700}, offline=True)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request))

    def open_page(rows, command="plan"):
        table, html = tmp_path / "table.csv", tmp_path / "page.html"
        with table.open("w", newline="") as file:
            csv.writer(file).writerows([("id", "lower", "upper", "size"), *rows])
        subprocess.run([COMMAND, command, table, "--html", html], check=True)
        page.goto(html.as_uri())
        return page

    yield open_page
    page.close()
    assert not faults


def point_at(page, across, down):
    box = page.locator("canvas").bounding_box()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
    return page.locator("#tip")


def colour_at(page, across, down):
    image = Image.open(io.BytesIO(page.locator("canvas").screenshot())).convert("RGB")
    return image.getpixel((across * image.width, down * image.height))


def test_shows_the_summary_and_the_peak(draw):
    page = draw(SMALL)
    expect(page.locator("#facts")).to_contain_text("4,096 B (4.00 KiB), optimal")
    expect(page.locator("#heading")).to_have_text("1 live at the peak, time 0")
    expect(page.locator("#list")).to_have_text("left4 KiB")


def test_draws_buffers_and_leaves_holes_empty(draw):
    page = draw(SMALL)
    assert colour_at(page, 0.2, 0.15) != (255, 255, 255)
    assert colour_at(page, 0.8, 0.15) == (255, 255, 255)


def test_hover_gives_details(draw):
    page = draw(SMALL)
    expect(point_at(page, 0.2, 0.5)).to_contain_text("left\n4,096 B (4 KiB) at offset 0")
    expect(point_at(page, 0.8, 0.15)).to_have_text(re.compile(r"^time \d+: 3 KiB live$"))


def test_zoom_drag_and_reset(draw):
    page = draw(SMALL)
    point_at(page, 0.2, 0.15)
    page.mouse.wheel(0, -400)
    expect(page.locator("#tip")).to_contain_text("left")
    expect(point_at(page, 0.8, 0.15)).to_contain_text("left")
    page.mouse.down()
    point_at(page, 0.1, 0.15)
    page.mouse.up()
    expect(point_at(page, 0.95, 0.15)).to_contain_text("3 KiB live")
    page.get_by_text("Show all").click()
    expect(point_at(page, 0.4, 0.15)).to_contain_text("left")


def test_search_fades_the_rest(draw):
    page = draw(SMALL)
    before = colour_at(page, 0.2, 0.15)
    page.locator("#search").fill("RIGHT")
    expect(page.locator("#heading")).to_have_text("1 found")
    assert colour_at(page, 0.2, 0.15) != before


def test_names_stay_text(draw):
    page = draw(SMALL)
    page.locator("#search").fill("<img")
    expect(page.locator("#list span").first).to_have_text(MARKUP)
    assert page.locator("img, b").count() == 0


def test_a_replay_draws_separate_reservations_side_by_side(draw):
    # Small and large blocks lie in reservations of their own, far apart.
    page = draw([("small", 0, 10, 256 << 10), ("large", 0, 10, 320 << 10)], "replay")
    expect(page.locator("#heading")).to_have_text("2 live at the peak, event 0")
    tips = [point_at(page, 0.5, down).inner_text() for down in (0.25, 0.75)]
    assert {tip.split()[0] for tip in tips} == {"small", "large"}
    assert "at offset 0" in tips[1]


def test_an_empty_table_has_a_page(draw):
    expect(draw([]).locator("#heading")).to_contain_text("0 live")


def test_finds_one_of_100_000_buffers(draw):
    page = draw([(f"tensor {i}.", i, i + 1 + i % 50, 64 + i % 999) for i in range(100_000)])
    page.locator("#search").fill("tensor 54321.")
    page.keyboard.press("Enter")
    expect(point_at(page, 0.54, 0.48)).to_contain_text(re.compile(r"time 543\d\d"))
