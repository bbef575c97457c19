"""Exports quantised layers for scripts/aarch64, or checks their results under qemu.

python quantized.py write|check FOLDER
"""

import subprocess
import sys
from pathlib import Path

import weft

step, folder = sys.argv[1], Path(sys.argv[2])
weft.manual_seed(0)
matrix, x = weft.randn(70, 160), weft.randn(9, 160)
weights = [
    weft.quantize_weight(matrix, bits, rounds) for bits in (4, 8) for rounds in (False, True)
]


def products(x):
    return weft.cat([rows @ weight.T for weight in weights for rows in (x, x[:1])])


if step == "write":
    weft.export.capture(products, [x]).export_to(folder / "quantized.host")
    sys.exit()
command = [
    "qemu-aarch64",
    folder / "quantized.build/run_model",
    folder / "quantized/model.safetensors",
    "9",
    "160",
]
output = subprocess.run(
    command, input=x.numpy().tobytes(), stdout=subprocess.PIPE, check=True
).stdout
found = weft.frombuffer(bytearray(output), dtype=weft.float32).view(-1, 70)
weft.testing.assert_close(found, products(x), atol=1e-4, rtol=0)
print("The quantised layers agree with the host's.")
