"""ResNet-50 and BERT with random weights, and steps over them, for any device."""

import itertools
import random
from collections.abc import Callable, Sequence

import torch
from torch import nn

Step = Callable[[], None]
VOCABULARY = 30522


def convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
    ]


class Bottleneck(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *convolution(inputs, width, 1),
            nn.ReLU(inplace=True),
            *convolution(width, width, 3, stride),
            nn.ReLU(inplace=True),
            *convolution(width, 4 * width, 1),
        )
        same = inputs == 4 * width and stride == 1
        self.shortcut = nn.Sequential(*([] if same else convolution(inputs, 4 * width, 1, stride)))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x).add_(self.shortcut(x)).relu_()


def resnet50() -> nn.Module:
    layers = [*convolution(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    inputs = 64
    for width, blocks in (64, 3), (128, 4), (256, 6), (512, 3):
        for block in range(blocks):
            layers.append(Bottleneck(inputs, width, 2 if block == 0 and width > 64 else 1))
            inputs = 4 * width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 1000))


def bert_base() -> nn.Module:
    """BERT's twelve layers over its word embedding."""
    layers = [
        nn.TransformerEncoderLayer(768, 12, 3072, activation="gelu", batch_first=True)
        for _ in range(12)
    ]
    return nn.Sequential(nn.Embedding(VOCABULARY, 768), *layers)


def images(batch: int) -> Callable[[], torch.Tensor]:
    return lambda: torch.randn(batch, 3, 224, 224)


def sentences(batch: int, longest: int) -> Callable[[], torch.Tensor]:
    """Batches whose lengths are spread evenly, in a fixed random order."""
    lengths: Sequence[int] = random.Random(0).sample(range(16, longest + 1), longest - 15)
    cycle = itertools.cycle(lengths)
    return lambda: torch.randint(VOCABULARY, (batch, next(cycle)))


def inference(model: nn.Module, batch: Callable[[], torch.Tensor]) -> Step:
    model.eval()

    def step() -> None:
        with torch.inference_mode():
            model(batch())

    return step


def training(model: nn.Module, batch: Callable[[], torch.Tensor]) -> Step:
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)

    def step() -> None:
        optimizer.zero_grad()
        model(batch()).square().mean().backward()
        optimizer.step()

    return step
