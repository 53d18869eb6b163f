"""What the dashboard stores: figures, and how each kind is judged."""

from dataclasses import dataclass, field
from typing import Literal

OURS = "Tensorstow"
# A "recorded" figure comes from a table of the data folder, and not from the run.
Source = Literal["measured", "simulated", "recorded"]


class DashboardError(Exception):
    """Bad input, or a program that failed. The message is for the user."""


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    # "count" is deterministic, and gates as it is. "ratio" depends on the clock, and gates only
    # as a ratio to the peers of the same run. "none" is too noisy for either.
    gate: Literal["count", "ratio", "none"]
    higher_is_better: bool = False


@dataclass(frozen=True)
class Figure:
    topic: str
    case: str
    metric: Metric
    subject: str
    value: float
    source: Source = "measured"
    # Where the case lies on numeric axes, such as size and threads.
    at: dict[str, int] = field(default_factory=dict)

    @property
    def key(self) -> tuple[str, str, str, str]:
        return (self.topic, self.case, self.metric.name, self.subject)


# The order of the site's pages, and what each says about its method.
TOPICS = {
    "Latency": "Each thread keeps four blocks of over half the size, and replaces the oldest. "
    "Percentiles are of single calls, in the clock's steps: 10 ns on some CPUs. "
    "Zero is drawn at 1.",
    "Workloads": "Hot sizes, blocks that another thread frees, and traces of PyTorch programs.",
    "Waste on host": "The peak reserved, or resident, beyond the peak of live bytes.",
    "Waste on CUDA": "The peak reserved beyond the peak of live bytes, on the simulated driver. "
    "PyTorch's figures come from a model of its allocator.",
    "Planner": "Our time is that of the whole process. The peers' leaves out starting and reading. "
    "The gap is to the peak of live bytes.",
    "ONNX": "The arena of each model, beside ONNX Runtime's memory pattern.",
    "Weights": "A safetensors checkpoint loaded into host memory, beside the safetensors package "
    "and plain parallel reads.",
    "Frameworks": "Whole steps of real programs, with each allocator in turn.",
    "Instructions": "Counted by Callgrind, so the same on every run.",
}
