"""PyTorch on the CPU, for compare.py."""

import torch._dynamo  # noqa: F401  An optimizer imports it, which is no part of a step's memory.

from tools.gpu_check.torch_models import (
    bert_base,
    images,
    inference,
    resnet50,
    sentences,
    training,
)

WORKLOADS = {
    "resnet50_inference": lambda: inference(resnet50(), images(8)),
    "resnet50_training": lambda: training(resnet50(), images(4)),
    "bert_varying_lengths": lambda: inference(bert_base(), sentences(4, 256)),
}


def install() -> None:
    import tensorstow.torch

    tensorstow.torch.install()
