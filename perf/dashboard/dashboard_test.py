"""The history, the readers of reports and the comparison, through the command's entry point."""

import json
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from perf.dashboard import checkout, google_benchmark, history, main, parts
from perf.dashboard.figures import OURS, DashboardError, Figure, Metric
from perf.dashboard.history import Commit, Record

OLD, NEW = Commit("a" * 40, 1, "old"), Commit("b" * 40, 2, "new")
BANDWIDTH = Metric("bandwidth", "GB/s", "ratio", higher_is_better=True)


def figure(metric, value, subject=OURS, case="case", **fields):
    return Figure("topic", case, metric, subject, value, **fields)


def benchmark(name, time=1.0, **fields):
    return {"name": name, "run_type": "iteration", "real_time": time, "time_unit": "us", **fields}


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(checkout, "working_tree", lambda: NEW)
    monkeypatch.setattr(checkout, "commit", lambda name: NEW)

    def command(name, *arguments):
        status = main.main([name, str(tmp_path / "history"), *map(str, arguments)])
        return status, "".join(capsys.readouterr())

    command.history = tmp_path / "history"
    return command


@pytest.fixture
def compare(run):
    """Each side is a list of records' figures."""

    def command(old, new, *arguments):
        for commit, records in ((OLD, old), (NEW, new)):
            for figures in records:
                history.append(run.history, Record("machine", commit, "part", figures))
        return run("compare", *arguments)

    return command


def test_a_failed_part_keeps_its_figures_and_the_other_parts_run(run, monkeypatch):
    def broken(setting):
        yield figure(parts.ARENA, 1)
        yield figure(parts.ARENA, float("nan"))

    available = {"broken": broken, "sound": lambda setting: [figure(parts.ARENA, 2)]}
    monkeypatch.setattr(parts, "all_parts", lambda: available)
    assert run("record")[0] == 1
    assert run("record", "--part=sound", "--machine=../../other")[0] == 0
    broken, sound, other = history.read(run.history)
    assert broken.figures == [figure(parts.ARENA, 1)] and "nan" in broken.error
    assert sound.figures == [figure(parts.ARENA, 2)] and sound.error is None
    assert (other.machine, other.commit) == ("../../other", NEW)
    assert run("record", "--part=absent") == (
        2,
        "perf/dashboard/run: there is no part absent; there are broken, sound\n",
    )


def test_a_write_that_fails_leaves_the_history_as_it_was(run, monkeypatch):
    record = Record("machine", OLD, "part", [figure(parts.ARENA, 1)])
    history.append(run.history, record)

    def full(descriptor):
        raise OSError("no space")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError):
        history.append(run.history, replace(record, commit=NEW))
    assert history.read(run.history) == [record]
    assert sum(path.is_file() for path in run.history.rglob("*")) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"version": 2}', "has version 2"),
        ('{"version": 1', "not a record"),
        ("[]", "not a record"),
        (
            '{"version": 1, "machine": "m", "part": "p", "figures": [],'
            ' "commit": {"id": "a", "time": "1", "subject": ""}}',
            "wrong type",
        ),
    ],
)
def test_names_a_record_that_it_cannot_read(run, text, message):
    history.write_whole(run.history / "machine/commit/bad.json", text)
    status, out = run("compare")
    assert status == 2 and "bad.json" in out and message in out


@pytest.mark.parametrize(
    ("metric", "old", "new", "status"),
    [
        (parts.INSTRUCTIONS, 1000, 1010, 0),
        (parts.INSTRUCTIONS, 1000, 1011, 1),
        (parts.INSTRUCTIONS, 1000, 10, 0),
        (parts.ARENA, 0, 1, 1),
        (parts.GAP, 0, 0.05, 0),
        (parts.GAP, 30, 30.2, 1),
    ],
)
def test_counts_gate(compare, metric, old, new, status):
    assert compare([[figure(metric, old)]], [[figure(metric, new)]])[0] == status


def beside(metric, ours, peer):
    return [figure(metric, ours), figure(metric, peer, "peer")]


@pytest.mark.parametrize(
    ("metric", "ours", "peer", "status"),
    [
        (parts.PAIR, 100, 200, 0),  # A machine that is ten times slower.
        (parts.PAIR, 14, 20, 1),
        (parts.PAIR, 7, 10, 1),  # Quicker than before, but less so than the peer.
        (BANDWIDTH, 5, 20, 1),
        (BANDWIDTH, 50, 20, 0),
    ],
)
def test_times_gate_only_as_ratios(compare, metric, ours, peer, status):
    assert compare([beside(metric, 10, 20)], [beside(metric, ours, peer)])[0] == status


def test_no_ratio_spans_two_runs(compare):
    ours, peer = beside(parts.PAIR, 1000, 20)
    status, out = compare([beside(parts.PAIR, 10, 20)], [[ours], [peer]])
    assert status == 2 and "no count or ratio in common" in out


def test_repeated_runs_outvote_a_noisy_one(compare):
    runs = [beside(parts.PAIR, ours, 20) for ours in (10, 11, 90)]
    assert compare(runs[:1], runs)[0] == 0


def test_a_failed_part_is_a_regression_until_it_passes(run, compare):
    same = [[figure(parts.ARENA, 1)]]
    compare(same, same)
    history.append(run.history, Record("machine", NEW, "part", [], "it crashed"))
    status, out = run("compare")
    assert status == 1 and "part failed: it crashed" in out
    assert compare([], same)[0] == 0


def test_a_regression_does_not_hide_behind_a_failed_run(run):
    between, arena = Commit("c" * 40, 1, "between"), [figure(parts.ARENA, 1, case="other")]
    history.append(run.history, Record("machine", OLD, "part", [figure(parts.ARENA, 1)]))
    history.append(run.history, Record("machine", between, "part", arena, "it crashed"))
    history.append(run.history, Record("machine", NEW, "part", [figure(parts.ARENA, 2), *arena]))
    assert run("compare")[0] == 1


def test_a_first_commit_passes_unless_a_part_failed(run):
    history.append(run.history, Record("machine", NEW, "part", [figure(parts.ARENA, 1)]))
    status, out = run("compare")
    assert status == 0 and "no earlier record" in out
    history.append(run.history, Record("machine", NEW, "other", [], "it crashed"))
    assert run("compare")[0] == 1


def test_names_commits_and_uncommitted_changes(run, compare):
    compare([[figure(parts.ARENA, 1)]], [[figure(parts.ARENA, 1)]])
    changed = replace(NEW, id=f"{NEW.id}+123abc")
    history.append(run.history, Record("machine", changed, "part", [figure(parts.ARENA, 2)]))
    assert run("compare", "aaaa", "HEAD")[0] == 0
    assert run("compare", "bbbb", "bbbb+")[0] == 1
    assert run("compare", "--verbose", "HEAD", "HEAD+")[0] == 1
    assert run("compare", "bbbb", "HEAD")[0] == 2
    assert run("compare", "cccc")[0] == 2
    assert run("compare", "--machine=other")[0] == 2


@pytest.mark.skipif(shutil.which("git") is None, reason="needs git")
def test_uncommitted_changes_have_a_name_of_their_own(tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True)

    git("init")
    (tmp_path / "file").write_text("1")
    git("add", "file")
    git("commit", "-m", "The subject")
    clean = checkout.working_tree(tmp_path)
    assert clean.subject == "The subject" and len(clean.id) == 40
    for revision in ("HEAD..HEAD", "HEAD:file", "--all"):
        with pytest.raises(DashboardError, match="does not name one commit"):
            checkout.commit(revision, tmp_path)
    (tmp_path / "file").write_text("2")
    assert checkout.working_tree(tmp_path).id.startswith(f"{clean.id}+")


def test_pairs_benchmarks_with_their_peers_and_marks_simulated_ones():
    report = {
        "benchmarks": [
            benchmark("LazyArrayRead/3/real_time/threads:2", 2),
            benchmark("Lost", error_occurred=True, error_message="the child failed"),
            benchmark("MutexAndSharedPtr/real_time/threads:2"),
            benchmark("Pair/Simulated/512/1"),
            benchmark("Pair/Gpu/512/1", skipped=True),
        ]
    }
    record = history.collect("machine", NEW, "part", google_benchmark.figures("topic", report))
    assert [(f.case, f.subject, f.value, f.source) for f in record.figures] == [
        ("Read/threads:2", OURS, 2000, "measured"),
        ("Read/threads:2", "mutex and shared_ptr", 1000, "measured"),
        ("Pair/Simulated/512/1", OURS, 1000, "simulated"),
    ]
    assert record.error == "Lost: the child failed"


def test_adds_a_gpu_report(run, tmp_path):
    def add(**results):
        machine = {"cuda": {"devices": [{"name": "A GPU"}]}}
        path = tmp_path / "report.json"
        path.write_text(json.dumps({"version": 1, "machine": machine, "parts": results}))
        return run("add-gpu-report", path, "--commit=HEAD")[0]

    assert add(stress={"status": "skipped", "result": None}) == 2
    assert add(stress={}) == 2
    assert not run.history.exists()
    pairs = {"benchmarks": [benchmark("Pair/Gpu/512/1"), benchmark("MallocAsyncPair/Gpu/512")]}
    failed = {"status": "failed", "exit_code": 124, "result": None}
    assert add(stress=failed, benchmarks={"status": "passed", "result": pairs}) == 1
    stress, benchmarks = history.read(run.history)
    assert (stress.machine, stress.error) == ("A GPU", "exited with 124")
    assert {f.subject: f.case for f in benchmarks.figures} == {
        OURS: "Pair/Gpu/512/1",
        "cuMemAllocAsync": "Pair/Gpu/512/1",
    }
    load = {"warm": {"tensorstow": parts.CHECKPOINT_BYTES / 4e9}}
    row = {"step_seconds": 0.5, "peak_reserved_bytes": 6, "largest_batch": 7}
    steps = {"default": None, "tensorstow": {"bert": row, "allocation_and_free_seconds": 8e-9}}
    results = {"weights": load, "torch_benchmarks": {"allocators": steps}}
    assert add(**{name: {"status": "passed", "result": r} for name, r in results.items()}) == 0
    figures = [f for record in history.read(run.history)[2:] for f in record.figures]
    assert {f.subject for f in figures} == {OURS}
    assert [f.value for f in figures] == pytest.approx([4, 0.5, 6, 7, 8])


def test_waste_from_the_real_command_is_the_same_on_every_run(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "build", lambda label: Path("tools/tensorstow").resolve())
    first, second = (list(parts.waste(parts.Setting(None, True, tmp_path))) for _ in range(2))
    assert first == second
    sources = {f.topic: f.source for f in first if f.metric == parts.WASTE and 0 < f.value < 50}
    assert sources == {"Waste on CUDA": "simulated", "Waste on host": "measured"}
    with pytest.raises(DashboardError, match="has no traces"):
        parts.Setting(tmp_path, True, tmp_path).files("traces/*.csv")
