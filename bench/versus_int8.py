"""all-MiniLM-L6-v2 with 8-bit weights and activations, against ONNX Runtime's dynamic quantisation.

Each engine quantises the same model, and is compared with PyTorch's float32 embeddings.
"""

import importlib
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch
import weft
from imported_models import in_turns

onnxruntime = importlib.import_module("onnxruntime")
quantization = importlib.import_module("onnxruntime.quantization")
transformers = importlib.import_module("transformers")

NAME = "sentence-transformers/all-MiniLM-L6-v2"
TEXT = Path("/usr/share/common-licenses/GPL-3")
SHAPES = [(1, 32), (8, 128)]


class Embedder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(NAME)

    def forward(self, tokens: torch.Tensor) -> Any:
        return self.encoder(tokens).last_hidden_state.mean(1)


@torch.no_grad()
def compare(model: Embedder, batches: torch.Tensor, folder: Path) -> None:
    example = batches[0].clone()
    torch.export.save(torch.export.export(model, (example,)), folder / "model.pt2")
    program = weft.quantize(weft.export.load(folder / "model.pt2"), 8, activations=True)
    torch.onnx.export(
        model, (example,), folder / "float.onnx", input_names=["tokens"], dynamo=False
    )
    quantization.quantize_dynamic(folder / "float.onnx", folder / "int8.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = weft.get_num_threads()
    session = onnxruntime.InferenceSession(folder / "int8.onnx", options)

    def on_weft(tokens: Any) -> Any:
        with weft.no_grad():
            return program(weft.tensor(tokens)).numpy()

    def on_runtime(tokens: Any) -> Any:
        return session.run(None, {"tokens": tokens})[0]

    engines = {"weft": on_weft, "ONNX Runtime": on_runtime}
    times = in_turns({name: partial(run, example.numpy()) for name, run in engines.items()})
    exact = torch.cat([model(batch) for batch in batches])
    line = f"{tuple(example.shape)!s:9}"
    for name, run in engines.items():
        found = torch.cat([torch.tensor(run(batch.numpy())) for batch in batches])
        cosine = torch.cosine_similarity(found, exact).mean()
        line += f"  {name} {1e3 * times[name]:.2f} ms, cosine {cosine:.5f}"
    print(f"{line}  lead {times['ONNX Runtime'] / times['weft']:.2f}", flush=True)


def main() -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    tokens = tokenizer(TEXT.read_text(), return_tensors="pt", verbose=False).input_ids[0, :2048]
    model = Embedder().eval()
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            compare(model, tokens.view(-1, *shape), Path(folder))


if __name__ == "__main__":
    main()
