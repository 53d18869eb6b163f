"""Runs each page's examples from top to bottom, in a folder of its own."""

import doctest
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from docs.testing import markdown

ROOT = Path.cwd()
# These build, install or measure, so references_test.py only checks what they name.
NOT_RUN = re.compile(r"(tools|perf|fuzz|gpu_check)/|(pip|tar|export) ")
# references_test.py compares the last two with projects that are built.
LANGUAGES = {"c", "cpp", "python", "sh", "console", "csv", "json", "text", "cmake", "starlark"}


def tool(variable):
    return ROOT / os.environ[variable]


def run(*command, cwd, **variables):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


@pytest.fixture(scope="session")
def readers_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    run(tool("ONNXRUNTIME_PYTHON"), "-m", "docs.testing.readers_files", folder, cwd=ROOT)
    (folder / "reuse").symlink_to(ROOT / "reuse")
    (folder / "bin").mkdir()
    (folder / "bin/python").symlink_to(tool("NUMPY_PYTHON"))
    (folder / "bin/tensorstow").symlink_to(tool("TENSORSTOW"))
    return folder


def program(page, language, source):
    """The command that runs all of a page's blocks in that language."""
    match language, page.stem:
        case "python", "torch":
            return [tool("TORCH_PYTHON"), "-c", source]
        case "python", "onnxruntime":
            return [tool("ONNXRUNTIME_PYTHON"), "-c", source]
        case "python", _:
            return [tool("NUMPY_PYTHON"), "-c", source]
        case "c", "runtime":
            return [tool("C_EXAMPLE")]
        case "cpp", "onnxruntime":
            return [tool("ONNXRUNTIME_EXAMPLE")]
        case "cpp", "mpi":
            return [tool("RUN_RANKS"), tool("MPIRUN"), tool("EXAMPLES"), "2", "shared"]
        case "cpp", _:
            return [tool("EXAMPLES")]
    pytest.fail(f"no program is built from the {language} of {page}")


def run_program(page, language, folder):
    source = ""
    for block in markdown.blocks(page, language):
        # Tracebacks then name the page's own lines.
        source += "\n" * (block.line - 1 - source.count("\n")) + block.text
    command = program(page, language, source)
    output = run(*command, cwd=folder, PAGE=str(page), XDG_CACHE_HOME=str(folder))
    for promised in re.findall(r"(?:#|//) Prints (.*)", source):
        assert promised in output.splitlines()


def commands(block):
    """Each command that is run, with the output that the page shows."""
    text = block.text.replace("tools/bazel run //tools:tensorstow --", "tensorstow")
    if block.language == "console":
        assert text.startswith("$ ")
        pairs = [part.split("\n", 1) for part in re.split(r"(?m)^\$ ", text)[1:]]
    else:
        pairs = [(line, "...") for line in text.replace("\\\n", "").splitlines()]
    return [(command, shown) for command, shown in pairs if not NOT_RUN.match(command)]


def run_commands(block, folder):
    """Returns the words of the commands."""
    path = f"{folder}/bin:{os.environ['PATH']}"
    words = set()
    for command, shown in commands(block):
        output = run("bash", "-eo", "pipefail", "-c", command, cwd=folder, PATH=path)
        matches = doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS)
        assert matches, f"{command} printed:\n{output}"
        words.update(command.split())
    return words


@pytest.mark.parametrize("page", [p for p in markdown.pages() if markdown.blocks(p)], ids=str)
def test_examples(page, readers_files, tmp_path):
    shutil.copytree(readers_files, tmp_path, symlinks=True, dirs_exist_ok=True)
    unread = set()
    for block in markdown.blocks(page, "csv", "json"):
        assert block.file, f"line {block.line}: name a file after the language"
        (tmp_path / block.file).write_text(block.text)
        unread.add(block.file)

    for block in markdown.blocks(page):
        assert block.language in LANGUAGES, f"line {block.line}: no test covers this block"
        starts_program = block in markdown.blocks(page, block.language)[:1]
        if block.language in ("c", "cpp", "python") and starts_program:
            run_program(page, block.language, tmp_path)
        elif block.language in ("sh", "console"):
            unread -= run_commands(block, tmp_path)
    assert not unread, "no command on the page reads these"
