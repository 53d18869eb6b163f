"""The lines of the product that the corpora and the stress tests reach."""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from fuzz import workspace
from fuzz.workspace import FuzzError, Target

COMPONENTS = ("arena", "pool", "lazy_array", "reuse", "varmgr")
# Unoptimised code has the same lines, and compiles in half the time.
FLAGS = ("--copt=-O0", "--copt=-U_FORTIFY_SOURCE", "--copt=-DTENSORSTOW_CHECKED")
BATCH = 500

Lines = dict[str, dict[int, bool]]  # For each file and line, whether it ran.


def parse_lcov(text: str) -> Lines:
    files: Lines = defaultdict(dict)
    lines: dict[int, bool] = {}
    for row in text.splitlines():
        if row.startswith("SF:"):
            # Headers are compiled through Bazel's links.
            lines = files[re.sub(r"^SF:(.*/_virtual_includes/[^/]+/tensorstow/|\./)?", "", row)]
        elif row.startswith("DA:"):
            number, count = map(int, row[3:].split(",")[:2])
            lines[number] = lines.get(number, False) or count > 0
    return files


def summary(files: Lines, sources: dict[str, int]) -> str:
    """`sources` has the product's files, each with its lines of code as counted from the text.

    The compiler says nothing of a .cc file that no program links, so all of those lines count
    as missed.
    """
    rows = {
        name: (sum(files[name].values()), len(files[name])) if name in files else (0, size)
        for name, size in sources.items()
        if name in files or name.endswith(".cc")
    }

    def row(name: str, reached: int, total: int) -> str:
        return f"{name:44} {reached:6} of {total:6} lines {100 * reached / max(total, 1):6.1f}%"

    text = []
    for component in COMPONENTS:
        if mine := [counts for name, counts in rows.items() if name.startswith(f"{component}/")]:
            text.append(row(component, *map(sum, zip(*mine, strict=True))))
    text.append("\nThe files with the most lines missed:")
    for name in sorted(rows, key=lambda name: rows[name][0] - rows[name][1])[:30]:
        text.append(row(name, *rows[name]) + ("" if name in files else "  (in no program)"))
    return "\n".join(text)


def product_sources(patterns: list[str]) -> dict[str, int]:
    libraries = f"attr(testonly, 0, kind(cc_library, {workspace.union(patterns)}))"
    files = workspace.query(
        f"kind('source file', labels(srcs, {libraries}) + labels(hdrs, {libraries}))"
    )
    code = re.compile(r"^ +(?!//)\S", re.MULTILINE)
    return {
        str(file.path): len(code.findall((workspace.ROOT / file.path).read_text()))
        for file in files
        if file.path.parts[0] in COMPONENTS
    }


def run(target: Target, command: list[str | Path], scratch: Path) -> bool:
    variables = {"LLVM_PROFILE_FILE": f"{scratch}/%m.profraw", "TEST_TMPDIR": str(scratch)}
    result = subprocess.run(
        command, cwd=scratch, env=os.environ | variables, capture_output=True, errors="replace"
    )
    if result.returncode != 0:
        print(f"FINDING in {target.label}:\n{(result.stdout + result.stderr)[-4000:]}", flush=True)
    return result.returncode == 0


def snapshot(corpus: Path, folder: Path) -> list[Path]:
    """Copies the inputs, which a running campaign may remove at any time."""
    folder.mkdir(parents=True)
    for path in corpus.glob("*"):
        with suppress(FileNotFoundError):
            shutil.copy(path, folder)
    return list(folder.iterdir())


def report(patterns: list[str], state: Path, scratch: Path) -> bool:
    """Prints the report, even if a program fails. Returns whether none did."""
    fuzzers, tests = workspace.fuzzers(patterns), workspace.stress_programs(patterns)
    if not fuzzers + tests:
        raise FuzzError(f"{' '.join(patterns)} has no fuzz target or stress test")
    sources = product_sources(patterns)
    programs = workspace.build(fuzzers + tests, "cov", *FLAGS)
    sources_root = workspace.bazel("info", "--config=cov", *FLAGS, "execution_root").strip()
    passed = True
    for target in fuzzers:
        kept = snapshot(state / target.path / "corpus", scratch / target.path)
        inputs = [*target.seeds().iterdir(), *kept]
        print(f"{target.label}: {len(inputs)} inputs", flush=True)
        for start in range(0, len(inputs), BATCH):
            passed &= run(target, [programs[target], *inputs[start : start + BATCH]], scratch)
    if tests:
        profiles = f"--test_env=LLVM_PROFILE_FILE={scratch}/%m.profraw"
        passed &= workspace.run_stress(
            tests, "cov", *FLAGS, profiles, "--strategy=TestRunner=local"
        )

    tools = Path(workspace.output(workspace.ROOT / "tools/environment", "toolchain").strip())
    profile = scratch / "all.profdata"
    raw = scratch.glob("*.profraw")
    workspace.output(tools / "bin/llvm-profdata", "merge", "-sparse", "-o", profile, *raw)

    def llvm_cov(*arguments: str) -> str:
        objects = [f"-object={program}" for program in programs.values()]
        flags = [f"-instr-profile={profile}", "-ignore-filename-regex=external/|/include/"]
        program = tools / "bin/llvm-cov"
        return workspace.output(program, *arguments, *flags, *objects, folder=Path(sources_root))

    files = parse_lcov(llvm_cov("export", "-format=lcov", "-skip-functions", "-skip-branches"))
    pages = state / "coverage"
    shutil.rmtree(pages, ignore_errors=True)
    llvm_cov("show", "-format=html", "-show-instantiations=false", f"-output-dir={pages}")
    text = summary(files, sources)
    (pages / "summary.txt").write_text(text + "\n")
    print(f"\n{text}\n\nEach line is shown in {pages / 'index.html'}")
    return passed
