"""Writes the .pt2 archive that seeds the fuzzer. With no checksums, changes reach the reader."""

import io
import sys
import zipfile
from pathlib import Path

import torch


class Sample(torch.nn.Linear):
    def forward(self, x):
        y = super().forward(x).view(x.shape[0] * 2, -1).softmax(-1)
        return {"y": torch.cond(y.sum() > 0, torch.sin, torch.cos, (y,))}


stream = io.BytesIO()
exported = torch.export.export(
    Sample(4, 6), (torch.ones(3, 4),), dynamic_shapes=[{0: torch.export.Dim("rows")}]
)
for node in exported.graph.nodes:
    node.meta.pop("stack_trace", None)
torch.export.save(exported, stream)
data = stream.getvalue()
for entry in zipfile.ZipFile(stream).infolist():
    data = data.replace(entry.CRC.to_bytes(4, "little"), bytes(4))
Path(sys.argv[1]).write_bytes(data)
