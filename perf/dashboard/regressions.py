"""Compares two commits on one machine. No absolute time takes part."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean, median

from perf.dashboard import history
from perf.dashboard.figures import OURS, DashboardError, Figure
from perf.dashboard.history import Commit, Record

COUNT_TOLERANCE = 0.01
# Percentages lie near zero, so they are held to points, and not to a share of themselves.
PERCENT_POINTS = 0.1
RATIO_TOLERANCE = 0.3


@dataclass(frozen=True)
class Check:
    text: str
    regressed: bool


def find_commit(records: list[Record], name: str) -> Commit:
    """By the start of its id. Uncommitted changes must be asked for, with their "+"."""
    sha, plus, changes = name.partition("+")
    found = [
        commit
        for commit in history.commits(records)
        if commit.id.startswith(sha)
        and ("+" in commit.id) == bool(plus)
        and commit.id.partition("+")[2].startswith(changes)
    ]
    if len(found) != 1:
        known = ", ".join(commit.short for commit in history.commits(records)[-10:])
        raise DashboardError(f"{len(found)} recorded commits match {name}; the latest are {known}")
    return found[0]


def counts(records: list[Record]) -> dict[tuple[str, ...], Figure]:
    """The latest of each, as every run gives the same."""
    return {
        figure.key: figure
        for record in records
        for figure in record.figures
        if figure.metric.gate == "count" and figure.subject == OURS
    }


def check_counts(base: list[Record], new: list[Record]) -> Iterator[Check]:
    before = counts(base)
    for key, figure in counts(new).items():
        if key not in before:
            continue
        old, metric = before[key].value, figure.metric
        allowed = PERCENT_POINTS if metric.unit == "%" else COUNT_TOLERANCE * old
        loss = old - figure.value if metric.higher_is_better else figure.value - old
        change = f"{old:,.10g} -> {figure.value:,.10g} {metric.unit}".rstrip()
        yield Check(f"{figure.topic}, {figure.case}: {metric.name} {change}", loss > allowed)


def ratios(records: list[Record]) -> dict[tuple[str, ...], float]:
    """Our cost over each peer's in the same record. The median, if the part ran several times."""
    samples: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for record in records:
        timed = {
            figure.key: figure
            for figure in record.figures
            # A simulated time is mostly the simulator's own.
            if figure.metric.gate == "ratio" and figure.source == "measured" and figure.value > 0
        }
        for key, peer in timed.items():
            if peer.subject != OURS and (ours := timed.get((*key[:-1], OURS))):
                ratio = ours.value / peer.value
                samples[key].append(1 / ratio if peer.metric.higher_is_better else ratio)
    return {key: median(values) for key, values in samples.items()}


def check_ratios(base: list[Record], new: list[Record], tolerance: float) -> Iterator[Check]:
    """One case is too noisy to gate on, so each check is of a topic's geometric mean."""
    before, after = ratios(base), ratios(new)
    groups = defaultdict(list)
    for key in sorted(before.keys() & after.keys()):
        topic, _, metric, _ = key
        groups[f"{topic}: {metric}"].append(key)
    for name, keys in groups.items():
        old, now = (geometric_mean(side[key] for key in keys) for side in (before, after))
        text = f"{name}, our cost over the peers' {old:.3f} -> {now:.3f} ({len(keys)} ratios)"
        yield Check(text, now > old * (1 + tolerance))


def last_passed(earlier: list[Record]) -> list[Record]:
    """For each part, its records on the latest commit where it passed."""
    passed = [record for record in earlier if record.error is None]
    latest = {record.part: record.commit for record in passed}
    return [record for record in passed if record.commit == latest[record.part]]


def check(before: list[Record], after: list[Record], ratio_tolerance: float) -> list[Check]:
    """A part that fails in `after` counts as a regression."""
    return [
        *check_counts(before, after),
        *check_ratios(before, after, ratio_tolerance),
        *(Check(f"{r.part} failed: {r.error}", True) for r in history.failures(after)),
    ]
