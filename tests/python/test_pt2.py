"""Loading PyTorch's `.pt2` archives, and the tools that take them."""

import json
import random
import subprocess
import zipfile

import numpy
import pytest
import torch
import weft
from torch import nn
from torch.export import Dim

pytestmark = pytest.mark.filterwarnings("ignore:No complete tensor", "ignore::FutureWarning")


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(11, 8)
        self.block = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)
        self.head = nn.Linear(8, 11, bias=False)
        self.head.weight = self.embed.weight
        self.register_buffer("calls", torch.zeros(2)[1:])
        self.register_buffer("places", torch.randn(40, 8), persistent=False)

    def forward(self, tokens, extra, scale=2, *, shift):
        self.calls.add_(1)
        x = self.block(self.embed(tokens) + self.places[: tokens.shape[1]])
        x = torch.cond(shift.sum() > 0, lambda y: y.sin(), lambda y: y * 2, (x,))
        logits = self.head(x).masked_fill(tokens[..., None] == 0, -torch.inf)
        return {
            "logits": logits,
            "rest": [None, x.mean(1) * scale + extra["rows"][1:], tokens.shape[1]],
        }


def inputs(T, batch, length, sign=1):
    tokens = T.arange(batch * length).view(batch, length) % 11
    return (tokens, {"rows": T.ones(batch + 1, 8)}, 2), {"shift": T.full((1,), 1.0 * sign)}


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    torch.manual_seed(0)
    model, batch, folder = Tagger(), Dim("batch"), tmp_path_factory.mktemp("tagger")
    shapes = {
        "tokens": {0: batch, 1: Dim("length", max=40)},
        "extra": {"rows": {0: batch + 1}},
        "scale": None,
        "shift": None,
    }
    exported = torch.export.export(model, *inputs(torch, 3, 5), dynamic_shapes=shapes)
    torch.export.save(exported, folder / "whole.pt2")
    torch.export.save(exported.run_decompositions(), folder / "decomposed.pt2")
    return model, folder


def assert_same(ours, theirs):
    torch.testing.assert_close(torch.from_dlpack(ours.detach()), theirs, atol=2e-5, rtol=1e-5)


def assert_tags_alike(program, model, *sizes):
    args, kwargs = inputs(weft, *sizes)
    got = program(*args, **kwargs)
    args, kwargs = inputs(torch, *sizes)
    expected = model(*args, **kwargs)
    assert_same(got["logits"], expected["logits"])
    assert_same(got["rest"][1], expected["rest"][1])
    assert (got["rest"][0], got["rest"][2]) == (None, sizes[1])


@pytest.mark.parametrize("form", ["whole", "decomposed"])
def test_it_takes_dynamic_dims_nesting_cond_and_mutation(tagger, form):
    model, folder = tagger
    program = weft.export.load(folder / f"{form}.pt2")
    before = program.state_dict()["calls"].item()
    for sizes in [(3, 5), (1, 40, -1), (6, 1)]:
        assert_tags_alike(program, model, *sizes)
    assert program.state_dict()["calls"].item() == before + 3
    assert program.state_dict().keys() == model.state_dict().keys()


def test_it_is_lazy_and_can_be_fine_tuned(tagger):
    model, folder = tagger
    program = weft.export.load(folder / "whole.pt2")
    for T, call in ((weft, program), (torch, model)):
        args, kwargs = inputs(T, 2, 4)
        loss = call(*args, **kwargs)["logits"][:, 1:].square().sum()
        assert T is torch or "matmul" in weft.dump(loss)
        loss.backward()
    ours, theirs = dict(program.named_parameters()), dict(model.named_parameters())
    assert ours.keys() == theirs.keys()
    for name in ours:
        torch.testing.assert_close(
            torch.from_dlpack(ours[name].grad), theirs[name].grad, atol=1e-3, rtol=1e-4
        )


def test_an_export_has_the_same_sizes_and_loads_again(tagger, tmp_path):
    model, folder = tagger
    weft.export.load(folder / "whole.pt2").export_to(tmp_path)
    for sizes in [(3, 5), (1, 40, -1), (6, 1)]:
        assert_tags_alike(weft.export.load(tmp_path), model, *sizes)


@pytest.mark.parametrize(
    "change, message",
    [
        (
            lambda a: [a[0][:, None], *a[1:]],
            r"input tokens must be int64 \[s\d+, s\d+\], but is int64 \[3, 1, 5\]",
        ),
        (lambda a: [a[0].float(), *a[1:]], "but is float32"),
        (lambda a: [a[0].repeat(1, 9), *a[1:]], "at most 40"),
        (lambda a: [a[0][:2], *a[1:]], "= 2 as before"),
        (lambda a: [a[0], {"other": 1}, 2], r"needs the keys \['rows'\]"),
        (lambda a: [*a[:2], 3], "made for 2"),
        (lambda a: a[:2], "takes the arguments tokens, extra, scale, shift"),
    ],
)
def test_an_input_that_does_not_fit_is_named(tagger, change, message):
    args, kwargs = inputs(weft, 3, 5)
    with pytest.raises((RuntimeError, TypeError, ValueError), match=message):
        weft.export.load(tagger[1] / "whole.pt2")(*change(args), **kwargs)


def rewritten(source, target, change):
    """`change` gives an entry's new bytes from its name and its old ones."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


@pytest.mark.parametrize(
    "entry, change, message",
    [
        ("model.json", lambda b: b.replace(b'"major": 8', b'"major": 9'), "schema is of version 9"),
        (
            "model.json",
            lambda b: b.replace(b"aten.sin.", b"aten.sine.").replace(b"aten.relu.", b"my.op."),
            "ops that weft lacks: .aten.sine.default., .my.op.default.",
        ),
        ("model.json", lambda b: b[:1000], "it is damaged"),
        ("model.json", lambda b: b"[" * 100_000, "nested more than"),
        ("model.json", lambda b: b + b" " * 101_000_000, "the limit is|cannot hold"),
        ("archive_version", lambda b: b"7", "archive is of version"),
        ("weight_0", lambda b: b[:8], "reaches past"),
    ],
)
def test_a_bad_archive_is_refused_with_the_reason(tagger, tmp_path, entry, change, message):
    path = rewritten(
        tagger[1] / "whole.pt2",
        tmp_path / "bad.pt2",
        lambda name, data: change(data) if name.endswith("/" + entry) else data,
    )
    with pytest.raises(RuntimeError, match=f"bad.pt2.*({message})"):
        weft.export.load(path)


def test_other_files_are_told_apart(tmp_path):
    torch.save({}, tmp_path / "checkpoint.pt")
    with pytest.raises(RuntimeError, match="not an archive of torch.export.save"):
        weft.export.load(tmp_path / "checkpoint.pt")
    with pytest.raises(FileNotFoundError):
        weft.export.load(tmp_path / "absent.pt2")
    with pytest.raises(RuntimeError, match="has no model.json"):
        weft.export.load(tmp_path)


def places_in(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        if key not in ("metadata", "tensor_values"):
            yield value, key
            yield from places_in(value[key])


def test_mutated_json_loads_and_records_or_is_refused(tagger, tmp_path, fuzz_rounds):
    rng, outcomes = random.Random(0), set()
    odd = [
        None,
        -1,
        0,
        1,
        3,
        2**62,
        -(2**63),
        0.5,
        "",
        "x",
        [],
        {},
        True,
        {"as_none": True},
        {"as_ints": [-9, 2**40]},
    ]

    def mutate(name, data):
        if not name.endswith(".json") or rng.random() < (
            0.2 if name.endswith("model.json") else 0.8
        ):
            return data
        document = json.loads(data)
        places = list(places_in(document))
        (holder, key), (other, its_key) = rng.choice(places), rng.choice(places)
        holder[key] = json.loads(json.dumps(rng.choice([*odd, *[other[its_key]] * 8])))
        return json.dumps(document)

    args, kwargs = inputs(weft, 3, 5)
    for k in range(100 * fuzz_rounds):
        source = tagger[1] / ("whole.pt2" if k % 2 else "decomposed.pt2")
        try:
            weft._core._load_program(rewritten(source, tmp_path / "odd.pt2", mutate))(
                [args[0], args[1]["rows"], kwargs["shift"]]
            )
            outcomes.add("ran")
        except (RuntimeError, TypeError, IndexError, ValueError) as error:
            assert "bug" not in str(error)
            outcomes.add("refused")
    assert outcomes == {"ran", "refused"}


def test_the_tools_run_an_archive_and_its_export(tagger, tmp_path, build):
    def tool(name, *words):
        return subprocess.run(
            [build / "tools" / name, *map(str, words)], capture_output=True, text=True
        )

    model, archive = tagger[0], tagger[1] / "whole.pt2"
    assert tool("weft-compile", archive, "-o", tmp_path / "out", "--name", "tagger").returncode == 0
    assert "tagger_program" in (tmp_path / "out/tagger.h").read_text()
    for sizes in [(1, 1), (2, 40, -1), (33, 7)]:
        args, kwargs = inputs(torch, *sizes)
        files = [tmp_path / f"{k}.npy" for k in range(3)]
        for file, x in zip(files, (args[0], args[1]["rows"], kwargs["shift"]), strict=True):
            numpy.save(file, x.numpy())
        for source in (archive, tmp_path / "out"):
            assert tool("weft-run", source, *files, "-o", tmp_path / "y.npz").stderr == ""
            outputs = numpy.load(tmp_path / "y.npz")
            assert_same(weft.from_numpy(outputs["0"]), model(*args, **kwargs)["logits"])
            assert outputs["2"] == sizes[1]
    assert " ms" in tool("weft-run", tmp_path / "out", *files, "--bench").stdout
    assert "takes 3 inputs" in tool("weft-run", tmp_path / "out", files[0]).stderr
    assert "kernel 0" in tool("weft-opt", archive, "--emit", "fused").stdout
    assert (
        tool(
            "weft-compile", tmp_path / "out", "-o", tmp_path / "arm", "--target", "aarch64"
        ).returncode
        == 0
    )
    assert "compiled for aarch64" in tool("weft-run", tmp_path / "arm", *files).stderr
