"""Drives the site in headless Chromium. tools/browser_tests runs it."""

import shutil
import subprocess
from itertools import product
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from perf.dashboard import history
from perf.dashboard.figures import OURS, Figure, Metric
from perf.dashboard.history import Commit, Record

MARKUP = '</script><img src=x onerror=alert(1)><a href="x">b</a>&amp;'
COMMITS = [Commit("1234567" + "0" * 33, 1, "old"), Commit("b" * 40, 2, MARKUP)]
WASTE = Metric("waste", "%", "count")


def latency(scale):
    for name, size, threads, (subject, cost) in product(
        ("p50", "p99", "p99.9"), (64, 4096), (1, 2), ((OURS, 1), ("glibc", 10))
    ):
        at, value = {"size": size, "threads": threads}, scale * cost * size * threads
        metric = Metric(name, "ns", "none")
        yield Figure("Latency", f"{size}, {threads}", metric, subject, value, at=at)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    waste = [
        Figure("Waste on CUDA", MARKUP, WASTE, OURS, 0, "simulated"),
        Figure("Waste on CUDA", MARKUP, WASTE, MARKUP, 25, "recorded"),
    ]
    for record in (
        Record(MARKUP, COMMITS[0], "lost", [], "nothing ran"),
        Record("machine", COMMITS[0], "allocators", list(latency(2))),
        Record("machine", COMMITS[1], "allocators", list(latency(1))),
        Record("machine", COMMITS[1], "waste", waste, MARKUP),
    ):
        history.append(folder / "history", record)
    command = [Path(__file__).with_name("run"), "site", folder / "history", folder / "site"]
    subprocess.run(command, check=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser, (folder / "site").as_uri()


@pytest.fixture
def page(site):
    """The site, offline. Checks afterwards that it made no error and asked for nothing else."""
    browser, address = site
    page = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(address) or faults.append(request))
    page.goto(f"{address}/index.html")
    yield page
    page.close()
    assert not faults


def drawn(page, section):
    chart = page.locator(f"#{section} .js-plotly-plot")
    return chart.evaluate("chart => chart.data.map(({ name, x, y }) => [name, x, y])")


def choose(page, key, value):
    old = page.locator(f"#{key}").element_handle()
    old.select_option(value)
    page.wait_for_function("old => !old.isConnected", arg=old)


def test_draws_each_percentile_by_size_and_by_threads(page):
    expect(page.locator("#by-size .point")).to_have_count(3 * 2 * 2)
    expect(page.locator("#by-size")).to_contain_text("p99.9, ns")
    assert drawn(page, "by-size")[:2] == [
        [OURS, [64, 4096], [64, 4096]],
        ["glibc", [64, 4096], [640, 40960]],
    ]
    choose(page, "threads", "2")
    assert drawn(page, "by-size")[0] == [OURS, [64, 4096], [128, 8192]]
    choose(page, "size", "4096")
    assert drawn(page, "by-threads")[0] == [OURS, [1, 2], [4096, 8192]]


def test_shows_figures_over_commits_and_keeps_the_view_in_the_address(page):
    assert drawn(page, "commits")[0] == [OURS, ["1234567", "bbbbbbb"], [128, 64]]
    expect(page.locator("#commits .xtick")).to_have_text(["1234567", "bbbbbbb"])
    choose(page, "commit", "1234567")
    page.reload()
    expect(page.locator("tbody tr").first.locator("td")).to_have_text(["128 ns", "1.28 µs"])
    expect(page.locator(".best").first).to_have_text("128 ns")
    expect(page.locator(".notice")).to_have_count(0)


def test_marks_simulated_figures_and_failures_and_keeps_text_as_text(page):
    page.get_by_role("link", name="Waste on CUDA").click()
    names = [f"{OURS} (simulated)", f"{MARKUP} (recorded)"]
    expect(page.locator("#peers .legendtext")).to_have_text(names)
    expect(page.locator("#peers .ytick")).to_have_text([MARKUP])
    expect(page.locator("thead th")).to_have_text(["case", *names])
    expect(page.locator(".notice")).to_contain_text([f"waste failed: {MARKUP}", "real GPU"])
    expect(page.locator("main a, img")).to_have_count(0)


def test_copes_with_gaps_in_the_history(page):
    page.get_by_role("link", name="Waste on CUDA").click()
    expect(page.locator("h2")).to_have_text("Waste on CUDA")
    choose(page, "commit", "1234567")
    expect(page.locator("main")).to_contain_text("Not recorded at this commit")
    choose(page, "machine", MARKUP)
    expect(page.locator("main")).to_have_text("lost failed: nothing ran")
