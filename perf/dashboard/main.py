"""Records benchmarks in a history, builds a site from it, and compares its commits.

Exits with 1 if a part failed or a figure regressed, and with 2 on bad input.
"""

import argparse
import re
import sys
import tempfile
import time
from pathlib import Path

from perf.dashboard import checkout, gpu_report, history, parts, regressions, static_site
from perf.dashboard.figures import DashboardError
from perf.dashboard.history import Commit, Record


def keep(folder: Path, record: Record, note: str = "") -> bool:
    history.append(folder, record)
    failure = "" if record.error is None else f", then FAILED: {record.error}"
    print(f"{record.part}: {len(record.figures)} figures{note}{failure}", flush=True)
    return record.error is None


def record(args: argparse.Namespace) -> bool:
    if args.data and not args.data.is_dir():
        raise DashboardError(f"{args.data} is not a folder")
    available = parts.all_parts()
    if unknown := [name for name in args.part or () if name not in available]:
        raise DashboardError(f"there is no part {unknown[0]}; there are {', '.join(available)}")
    args.history.mkdir(parents=True, exist_ok=True)
    machine, commit = args.machine or checkout.machine(), checkout.working_tree()
    print(f"Recording {commit.short} on {machine}", flush=True)
    passed = True
    for name in args.part or available:
        start = time.monotonic()
        with tempfile.TemporaryDirectory() as scratch:
            setting = parts.Setting(args.data and args.data.resolve(), args.quick, Path(scratch))
            result = history.collect(machine, commit, name, available[name](setting))
        passed &= keep(args.history, result, f" in {time.monotonic() - start:.0f} s")
    return passed


def add_gpu_report(args: argparse.Namespace) -> bool:
    records = gpu_report.records(args.report, checkout.commit(args.commit), args.machine)
    kept = [keep(args.history, result) for result in records]
    return all(kept)


def site(args: argparse.Namespace) -> bool:
    from plotly.offline import get_plotlyjs

    static_site.build(history.read(args.history), args.folder, get_plotlyjs())
    print(args.folder / "index.html")
    return True


def named_commit(records: list[Record], name: str) -> Commit:
    if not re.fullmatch(r"[0-9a-f]{4,}(\+[0-9a-f]*)?", name):
        name = checkout.commit(name.removesuffix("+")).id + "+" * name.endswith("+")
    return regressions.find_commit(records, name)


def compare(args: argparse.Namespace) -> bool:
    records = history.read(args.history)
    machines = sorted({record.machine for record in records})
    machine = args.machine or (machines[0] if len(machines) == 1 else checkout.machine())
    if machine not in machines:
        raise DashboardError(f"nothing is recorded for {machine}; give --machine from {machines}")
    records = [record for record in records if record.machine == machine]
    new = named_commit(records, args.new) if args.new else history.commits(records)[-1]
    after = [record for record in records if record.commit == new]
    before = [record for record in records if record.commit != new]
    if args.base is None:
        before = regressions.last_passed(before)
    elif (base := named_commit(records, args.base)) == new:
        raise DashboardError(f"{new.short} would be compared with itself")
    else:
        before = [record for record in before if record.commit == base]
    bases = ", ".join(commit.short for commit in history.commits(before)) or "nothing"
    checks = regressions.check(before, after, args.ratio_tolerance)
    if before and not checks:
        raise DashboardError(f"{bases} and {new.short} have no count or ratio in common")
    for check in checks:
        if check.regressed or args.verbose:
            print("REGRESSED" if check.regressed else "ok       ", check.text)
    regressed = sum(check.regressed for check in checks)
    print(f"{bases} -> {new.short} on {machine}: {regressed} of {len(checks)} regressed")
    if not before:
        print("There is no earlier record to compare with.")
    return regressed == 0


def tolerance(text: str) -> float:
    if not (value := float(text)) >= 0:
        raise ValueError(text)
    return value


def parse(arguments: list[str]) -> argparse.Namespace:
    top = argparse.ArgumentParser(prog="perf/dashboard/run", description=__doc__)
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, run: object, text: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=text, description=text)
        command.set_defaults(run=run)
        command.add_argument("history", type=Path, help="the folder of records")
        return command

    command = add("record", record, "Run every benchmark with its peers, and append the results")
    command.add_argument("data", type=Path, nargs="?", help="real traces, instances and models")
    command.add_argument("--quick", action="store_true", help="run only the smaller cases")
    command.add_argument("--part", action="append", help="run only this part (repeatable)")
    command.add_argument("--machine", help="by default the CPU's name and cores")

    command = add("add-gpu-report", add_gpu_report, "Append a report of the GPU check")
    command.add_argument("report", type=Path)
    command.add_argument("--commit", required=True, help="what the bundle was built from")
    command.add_argument("--machine", help="by default the GPU's name")

    command = add("site", site, "Build a static site that works offline")
    command.add_argument("folder", type=Path)

    command = add("compare", compare, "Fail if counts, or ratios to peers, have got worse")
    command.add_argument("base", nargs="?", help="by default, for each part, where it last passed")
    command.add_argument("new", nargs="?", help="by default the last commit")
    command.add_argument("--machine", help="by default the only one recorded, or this one")
    command.add_argument(
        "--ratio-tolerance",
        type=tolerance,
        default=regressions.RATIO_TOLERANCE,
        help="the share by which a ratio may grow (default: %(default)s)",
    )
    command.add_argument("--verbose", action="store_true", help="print every check")
    # A parser with subcommands cannot take options between its other arguments.
    if arguments and arguments[0] in commands.choices:
        return commands.choices[arguments[0]].parse_intermixed_args(arguments[1:])
    return top.parse_args(arguments)


def main(arguments: list[str]) -> int:
    args = parse(arguments)
    try:
        return 0 if args.run(args) else 1
    except (DashboardError, OSError) as error:
        print(f"perf/dashboard/run: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
