"""The zoo by both routes, against PyTorch. `scripts/test --models` runs it."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.utils._pytree as pytree
import weft
from zoo import PRETRAINED, RANDOM, WITH_GRADIENTS, transformers

ROOT, BUILD = Path(__file__).parents[2], Path(weft._core.__file__).parents[2]
pytestmark = pytest.mark.filterwarnings("error:weft lacks")


def build(name):
    torch.manual_seed(0)
    torch.compiler.reset()
    return (PRETRAINED | RANDOM)[name]()


def tensors_in(result):
    return [
        x
        for x in pytree.tree_leaves(dict(result) if isinstance(result, dict) else result)
        if hasattr(x, "shape")
    ]


def assert_close(got, expected, scale=None):
    """Within 1e-4 of the largest element."""
    assert len(got) == len(expected) > 0
    for ours, theirs in zip(got, expected, strict=True):
        ours = torch.from_dlpack(ours.detach())
        largest = theirs.abs().max().item() if scale is None else scale
        torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-4 * largest)


def loaded(model, inputs, folder):
    torch.export.save(torch.export.export(model, (), inputs), folder / "model.pt2")
    return weft.export.load(folder / "model.pt2"), {
        name: weft.from_dlpack(x, copy=True) for name, x in inputs.items()
    }


@pytest.mark.parametrize("name", PRETRAINED | RANDOM)
def test_compiled(name):
    model, inputs = build(name)
    with torch.no_grad():
        assert_close(
            tensors_in(torch.compile(model, backend="weft", fullgraph=True)(**inputs)),
            tensors_in(model(**inputs)),
        )


@pytest.mark.parametrize("name", PRETRAINED | RANDOM)
def test_loaded(name, tmp_path):
    model, inputs = build(name)
    program, given = loaded(model, inputs, tmp_path)
    with torch.no_grad(), weft.no_grad():
        assert_close(tensors_in(program(**given)), tensors_in(model(**inputs)))


def gradients(call, inputs, named_parameters):
    outputs = [x for x in tensors_in(call(**inputs)) if x.requires_grad]
    sum((x * x.new_ones(x.numel()).cumsum(0).sin().view(x.shape)).sum() for x in outputs).backward()
    found = {name: p.grad for name, p in named_parameters if p.grad is not None}
    return [found[name] for name in sorted(found)]


@pytest.mark.parametrize("name", WITH_GRADIENTS)
def test_gradients(name, tmp_path):
    model, inputs = build(name)
    expected = gradients(model, inputs, model.named_parameters())
    scale = max(grad.abs().max().item() for grad in expected)
    model.zero_grad()
    compiled = torch.compile(model, backend="weft", fullgraph=True)
    assert_close(gradients(compiled, inputs, model.named_parameters()), expected, scale)
    program, given = loaded(model, inputs, tmp_path)
    assert_close(gradients(program, given, program.named_parameters()), expected, scale)


@pytest.mark.parametrize("name", ["distilgpt2", "t5-small"])
def test_generate(name):
    model, _ = build(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.name_or_path)
    prompt = tokenizer("translate English to German: The loom is old.", return_tensors="pt")
    options = {"max_new_tokens": 20, "do_sample": False, "use_cache": True}
    expected = model.generate(**prompt, **options)
    model.forward = torch.compile(model.forward, backend="weft")
    weft.reset_stats()
    assert model.generate(**prompt, **options).tolist() == expected.tolist()
    assert weft.stats().kernels_launched > 0


def test_the_readmes_example_ranks_as_transformers_does(tmp_path):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    subprocess.run(
        [sys.executable, ROOT / "examples/export_encoder.py", name, tmp_path], check=True
    )
    query = "How is cloth made?"
    lines = [
        "Stocks fell.",
        "A loom weaves thread into fabric.",
        "Café naïve, 織物 & x\u200by!",
        "so " * 600,
    ]
    command = [BUILD / "examples/rank_sentences", "--model", tmp_path, "--query", query]
    printed = subprocess.run(
        command, input="\r\n".join(lines), text=True, capture_output=True, check=True
    ).stdout
    tokenizer, model = (
        kind.from_pretrained(name) for kind in (transformers.AutoTokenizer, transformers.AutoModel)
    )

    def embed(line):
        return model(**tokenizer(line, truncation=True, max_length=512, return_tensors="pt"))[
            0
        ].mean(1)

    expected = {line: torch.cosine_similarity(embed(query), embed(line)).item() for line in lines}
    assert {row[8:]: float(row[:6]) for row in printed.splitlines()} == pytest.approx(
        expected, abs=1e-3
    )
    assert printed.splitlines()[0].endswith(lines[1])
