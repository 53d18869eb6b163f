"""One libFuzzer program, with the corpus and the findings that it keeps between campaigns."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from fuzz.workspace import FuzzError

LIMITS = ("-timeout=60", "-rss_limit_mb=4096")
MAX_SEEDS = 12
MAX_SEED_BYTES = 2048


@dataclass(frozen=True)
class Exit:
    failed: bool
    log: str
    cpu_seconds: float

    def last(self, pattern: str) -> int:
        return int([0, *re.findall(pattern, self.log)][-1])

    @property
    def cause(self) -> str:
        for pattern in (r"Check failed.*", r"runtime error: .*", r"what\(\): .*", r"SUMMARY: .*"):
            if match := re.search(pattern, self.log):
                return match[0][:300]
        return "it ended with no report"


@dataclass(frozen=True)
class Finding:
    cause: str
    log: Path
    input: Path | None  # None if the program died without saving it.
    reproduces: bool


@dataclass
class Result:
    cpu_seconds: float = 0
    runs: int = 0
    edges: int = 0
    inputs: int = 0
    findings: list[Finding] = field(default_factory=list)


def digest(path: Path) -> str:
    """The name that libFuzzer gives an input."""
    return hashlib.sha1(path.read_bytes()).hexdigest()


def is_generated(path: Path) -> bool:
    return path.name == digest(path)


def replace_generated(folder: Path, inputs: list[Path]) -> None:
    """Adds before it removes, so that an interrupt loses nothing. Named inputs stay."""
    wanted = {digest(path): path for path in inputs}
    for name, path in wanted.items():
        if not (folder / name).exists():
            shutil.copyfile(path, folder / name)
    for path in folder.iterdir():
        if path.name not in wanted and is_generated(path):
            path.unlink()


class Fuzzer:
    """Works in `scratch`, on a copy of the program, so that a build meanwhile changes nothing.

    libFuzzer starts itself through a shell with no quoting, so it is given only relative paths.
    """

    def __init__(self, program: Path, seeds: Path, state: Path, scratch: Path) -> None:
        self.name = program.name
        self.seeds = seeds
        self.state = state
        self.corpus = state / "corpus"
        self.findings = state / "findings"
        self.scratch = scratch
        for folder in (self.corpus, self.findings, scratch):
            folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(program, scratch / self.name)
        (scratch / "corpus").symlink_to(self.corpus.resolve())
        (scratch / "seeds").symlink_to(seeds.resolve())

    def run(self, *arguments: str, seconds: int | None = None) -> Exit:
        # libFuzzer would report any gentler signal as the user's interrupt.
        limit = [] if seconds is None else ["timeout", "--signal=KILL", str(seconds)]
        command = [*limit, f"./{self.name}", *LIMITS, *arguments]
        # The token keeps the minimiser on the same crash.
        options = {"ASAN_OPTIONS": "dedup_token_length=3", "UBSAN_OPTIONS": "print_stacktrace=1"}
        with subprocess.Popen(
            command,
            cwd=self.scratch,
            env=options | os.environ,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as process:
            log = process.stdout.read() if process.stdout else ""
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        if "libFuzzer: run interrupted" in log:
            raise KeyboardInterrupt
        return Exit(status != 0, log, usage.ru_utime + usage.ru_stime)

    def empty_folder(self, name: str) -> Path:
        shutil.rmtree(self.scratch / name, ignore_errors=True)
        (self.scratch / name).mkdir()
        return self.scratch / name

    def replay(self, path: Path) -> Exit:
        shutil.copyfile(path, self.scratch / "input")
        return self.run("input")

    def revisit(self) -> list[Finding]:
        """The earlier findings that still fail. The others join the corpus."""
        still_open = []
        for path in sorted(self.findings.glob("*.input")):
            if (replay := self.replay(path)).failed:
                still_open.append(Finding(replay.cause, path.with_suffix(".log"), path, True))
            else:
                shutil.move(path, self.corpus / digest(path))
        return still_open

    def keep(self, path: Path, crash: Exit, reproduces: bool) -> Finding:
        kept = self.findings / f"{digest(path)[:12]}.input"
        shutil.copyfile(path, kept)
        kept.with_suffix(".log").write_text(crash.log)
        return Finding(crash.cause, kept.with_suffix(".log"), kept, reproduces)

    def minimise(self, artifact: Path, crash: Exit, seconds: int) -> Finding:
        reproduces = self.replay(artifact).failed
        whole = self.keep(artifact, crash, reproduces)
        if not reproduces:
            return whole
        # Each step that finds a smaller input starts another, so the whole has its own limit.
        flags = ("-minimize_crash=1", f"-max_total_time={seconds}", "-exact_artifact_path=least")
        self.run(*flags, "input", seconds=10 * seconds)
        least = self.scratch / "least"
        if not least.exists() or least.stat().st_size >= artifact.stat().st_size:
            return whole
        if not (replay := self.replay(least)).failed:
            return whole
        finding = self.keep(least, replay, True)
        for path in (whole.log, whole.log.with_suffix(".input")):
            path.unlink()
        return finding

    def merge(self, *arguments: str) -> None:
        if (merge := self.run(*arguments)).failed:
            raise FuzzError(f"{self.name} could not merge its corpus:\n{merge.log[-2000:]}")

    def shrink_corpus(self) -> None:
        merged = self.empty_folder("merged")
        self.merge("-merge=1", "merged", "corpus")
        if inputs := list(merged.iterdir()):
            replace_generated(self.corpus, inputs)

    def refresh_seeds(self) -> None:
        """Keeps the named seeds, and adds the few small inputs that reach the most other edges."""
        self.empty_folder("merged")
        flags = ("-set_cover_merge=1", "-use_counters=0", "-merge_control_file=edges")
        self.merge(*flags, "merged", "seeds", "corpus")
        # It holds two counts, the inputs' paths, and then "FT INDEX FEATURE..." for each input.
        lines = (self.scratch / "edges").read_text().splitlines()
        rows = [line.split() for line in lines if line.startswith("FT ")]
        edges = {self.scratch / lines[2 + int(row[1])]: set(row[2:]) for row in rows}
        named = [path for path in edges if path.parent.name == "seeds" and not is_generated(path)]
        reached = set[str]().union(*(edges[path] for path in named))
        small = sorted(
            (path for path in edges if path.stat().st_size <= MAX_SEED_BYTES),
            key=lambda path: (path.stat().st_size, path.name),
        )
        chosen: list[Path] = []
        while small and len(chosen) < MAX_SEEDS:
            best = max(small, key=lambda path: len(edges[path] - reached))
            if edges[best] <= reached:
                break
            chosen.append(best)
            reached |= edges[best]
        replace_generated(self.seeds, chosen)

    def campaign(self, seconds: int, minimise_seconds: int, refresh_seeds: bool) -> Result:
        with (self.state / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            result = Result(findings=self.revisit())
            artifacts = self.empty_folder("artifacts")
            flags = ("-print_final_stats=1", "-artifact_prefix=artifacts/")
            search = self.run(f"-max_total_time={seconds}", *flags, "corpus", "seeds")
            (self.state / "last.log").write_text(search.log)
            result.cpu_seconds = search.cpu_seconds
            result.runs = search.last(r"stat::number_of_executed_units: (\d+)")
            result.edges = search.last(r" cov: (\d+)")
            if search.failed:
                saved = [p for p in artifacts.iterdir() if not p.name.startswith("slow-unit")]
                finding = Finding(search.cause, self.state / "last.log", None, False)
                if saved:
                    finding = self.minimise(saved[0], search, minimise_seconds)
                if finding.input not in (earlier.input for earlier in result.findings):
                    result.findings.append(finding)
            # A merge drops the inputs that crash, and those must stay until the bug is fixed.
            if not result.findings:
                self.shrink_corpus()
                if refresh_seeds:
                    self.refresh_seeds()
            result.inputs = len(list(self.corpus.iterdir()))
            return result
