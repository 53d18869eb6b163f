"""Runs the fuzzers and the stress tests, and measures what they reach.

Exits with 1 on a finding, and with 2 on bad input or a failed build.
"""

import argparse
import os
import shlex
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz import line_coverage, workspace
from fuzz.fuzzer import Finding, Fuzzer
from fuzz.workspace import FuzzError, Target


def describe(target: Target, finding: Finding) -> str:
    lines = [f"FINDING in {target.label}: {finding.cause}", f"  log: {finding.log}"]
    if finding.input is not None:
        doubt = "" if finding.reproduces else "; it did not fail again on its own"
        replay = shlex.join([f"bazel-fuzz-bin/{target.path}", str(finding.input)])
        lines += [
            f"  input: {finding.input.stat().st_size} bytes{doubt}",
            f"  reproduce: tools/bazel build --config=fuzz {target.label} && {replay}",
            f"  to keep it as a test, give it a name in {target.seeds(Path())}/",
        ]
    return "\n".join(lines)


def campaign(args: argparse.Namespace, scratch: Path) -> int:
    targets = workspace.fuzzers(args.targets)
    if not targets:
        raise FuzzError(f"{' '.join(args.targets)} has no fuzz target")
    fuzzers = {
        target: Fuzzer(program, target.seeds(), args.state / target.path, scratch / target.path)
        for target, program in workspace.build(targets, "fuzz").items()
    }

    def search(target: Target) -> int:
        try:
            result = fuzzers[target].campaign(args.seconds, args.minimise, args.refresh_seeds)
        except FuzzError as error:
            print(error, file=sys.stderr)
            return 2
        row = (
            f"{target.label:40} {result.cpu_seconds:6.0f} CPU s {result.runs:12,} runs"
            f" {result.edges:6} edges {result.inputs:5} inputs"
        )
        print("\n".join([row, *(describe(target, f) for f in result.findings)]), flush=True)
        return 1 if result.findings else 0

    with ThreadPoolExecutor(args.jobs) as pool:
        statuses = list(pool.map(search, targets))
    print(f"{statuses.count(1)} of {len(targets)} targets have findings")
    return 1 if 1 in statuses else max(statuses)


def stress(args: argparse.Namespace, _: Path) -> int:
    programs = workspace.stress_programs(args.targets)
    if not programs:
        raise FuzzError(f"{' '.join(args.targets)} has no stress test")
    flags = (
        f"--test_env=TENSORSTOW_STRESS_SECONDS={args.seconds}",
        # A program runs the harness once for each of its subjects.
        f"--test_timeout={600 + 50 * args.seconds}",
    )
    return 0 if workspace.run_stress(programs, args.sanitizer, *flags) else 1


def coverage(args: argparse.Namespace, scratch: Path) -> int:
    return 0 if line_coverage.report(args.targets, args.state, scratch) else 1


def positive(text: str) -> int:
    if not 0 < int(text) < 1 << 24:
        raise ValueError(text)
    return int(text)


def parser() -> argparse.ArgumentParser:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    top = argparse.ArgumentParser(prog="fuzz/run", description=__doc__)
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, run: object, text: str) -> argparse.ArgumentParser:
        command = commands.add_parser(
            name,
            help=text,
            description=text,
            formatter_class=argparse.ArgumentDefaultsHelpFormatter,
        )
        command.set_defaults(run=run)
        command.add_argument("targets", nargs="*", default=["//..."], help="Bazel's patterns")
        if run is not stress:
            command.add_argument(
                "--state",
                type=lambda text: Path(text).resolve(),
                default=cache / "tensorstow/fuzz",
                help="where corpora, findings and the coverage report are kept",
            )
        return command

    command = add("campaign", campaign, "Run each fuzzer, and minimise its corpus and crashes")
    command.add_argument("--seconds", type=positive, default=60, help="for each target")
    command.add_argument("--jobs", type=positive, default=1, help="targets at a time")
    command.add_argument(
        "--minimise", type=positive, default=15, help="seconds to look for a smaller crash"
    )
    command.add_argument(
        "--refresh-seeds", action="store_true", help="rewrite the seeds in the checkout"
    )

    command = add("stress", stress, "Run the stress harness on each component")
    command.add_argument("--seconds", type=positive, default=60, help="for each subject")
    command.add_argument("--sanitizer", choices=("tsan", "asan"), default="tsan", help="the config")

    add("coverage", coverage, "Report the lines that the corpora and the stress tests reach")
    return top


def main(arguments: list[str]) -> int:
    args = parser().parse_args(arguments)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            return int(args.run(args, Path(scratch)))
    except (FuzzError, OSError) as error:
        print(f"fuzz/run: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
