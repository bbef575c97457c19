"""Exports a network for scripts/aarch64, or compares what it gives under qemu with PyTorch.

python network.py write|check FOLDER
"""

import subprocess
import sys
from pathlib import Path

import torch
from torch import nn


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Conv2d(3, 32, 5, 2, 2), nn.BatchNorm2d(32), nn.Hardswish(), nn.MaxPool2d(3, 2, 1)),
            *(nn.Conv2d(32, 32, 3, padding=1, groups=32), nn.GELU(), nn.Conv2d(32, 48, 3)),
            *(nn.Upsample(scale_factor=2), nn.Conv2d(48, 48, 3, padding=1)),
        )
        self.block = nn.TransformerEncoderLayer(48, 4, 100, batch_first=True)

    def forward(self, x):
        return self.block(self.features(x).flatten(2).mT).atan().sort(1).values.log_softmax(-1)


step, folder = sys.argv[1], Path(sys.argv[2])
torch.manual_seed(0)
network = Network().eval()
if step == "write":
    shapes = [{0: torch.export.Dim("batch", max=64)}]
    exported = torch.export.export(network, (torch.ones(2, 3, 44, 44),), dynamic_shapes=shapes)
    torch.export.save(exported, folder / "network.pt2")
    sys.exit()
for batch in (1, 2, 5):
    x = torch.randn(batch, 3, 44, 44)
    command = [
        "qemu-aarch64",
        folder / "network.build/run_model",
        folder / "network/model.safetensors",
        *map(str, x.shape),
    ]
    output = subprocess.run(
        command, input=x.numpy().tobytes(), stdout=subprocess.PIPE, check=True
    ).stdout
    expected = network(x)
    torch.testing.assert_close(
        torch.frombuffer(bytearray(output), dtype=torch.float32).view_as(expected), expected
    )
print("The network agrees with PyTorch.")
