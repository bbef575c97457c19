"""Exports a sentence encoder from Hugging Face for rank_sentences. Needs torch and transformers."""

import argparse
from pathlib import Path

import torch
import transformers

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="such as sentence-transformers/all-MiniLM-L6-v2")
parser.add_argument("folder", type=Path)
options = parser.parse_args()

tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
model = transformers.AutoModel.from_pretrained(options.model).eval()
example = tokenizer(
    ["Two sentences,", "of which one is padded."], padding=True, return_tensors="pt"
)
inputs = {name: example[name] for name in ("input_ids", "attention_mask")}
dims = {
    0: torch.export.Dim("batch"),
    1: torch.export.Dim("tokens", max=model.config.max_position_embeddings),
}
program = torch.export.export(model, (), inputs, dynamic_shapes=dict.fromkeys(inputs, dims))
tokenizer.save_pretrained(options.folder)
torch.export.save(program, options.folder / "model.pt2")
