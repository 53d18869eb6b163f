"""What the manual names is in the checkout."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from docs.testing import markdown

# A page may name any file, so this reads the checkout itself.
ROOT = Path("README.md").resolve().parent
EXAMPLES = ROOT / "tools/package/examples"
FOLDERS = "|".join(path.parent.name for path in ROOT.glob("*/BUILD.bazel"))

each_page = pytest.mark.parametrize("page", markdown.pages(ROOT), ids=lambda page: page.name)


def relative_links(page):
    """Each one's file and anchor."""
    urls = [url for url in map(urlsplit, markdown.links(page)) if not url.scheme]
    return [((page.parent / (url.path or page.name)).resolve(), url.fragment) for url in urls]


def code(page):
    commands = [block.text for block in markdown.blocks(page, "sh", "console")]
    return "\n".join(markdown.code_spans(page) + commands)


@each_page
def test_links_resolve(page):
    for file, anchor in relative_links(page):
        assert file.exists()
        assert not anchor or anchor in markdown.anchors(file)


def test_the_readme_links_to_every_page():
    readme, *pages = markdown.pages(ROOT)
    assert pages and set(pages) <= {file for file, _ in relative_links(readme)}


@each_page
def test_paths_exist(page):
    paths = re.findall(rf"(?<!\S)(?:{FOLDERS})/[\w./-]*", code(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []


@each_page
def test_targets_exist(page):
    for package, name in re.findall(r"(?<!\S)//(?=[\w:])([\w/]*)(?::([\w.]+))?", code(page)):
        build = (ROOT / package / "BUILD.bazel").read_text()
        found = not name or f'"{name}"' in build
        assert found, f"//{package}:{name}"


def calls(text):
    """Those of a CMake or Starlark file, without layout, comments or the path to Tensorstow."""
    text = re.sub(r'#.*|\s|path = ".*?"', "", text)
    return {re.sub(r",+\)", ")", call) for call in re.findall(r"\w+\(.*?\)", text)}


@pytest.mark.parametrize("language", ["cmake", "starlark"])
def test_build_files_are_those_of_the_tested_projects(language):
    files = ["cmake/CMakeLists.txt", "bazel/MODULE.bazel", "bazel/WORKSPACE"]
    tested = calls("".join((EXAMPLES / file).read_text() for file in files))
    blocks = [block for page in markdown.pages(ROOT) for block in markdown.blocks(page, language)]
    assert blocks
    for block in blocks:
        assert calls(block.text) and calls(block.text) <= tested
