"""The report's page, in headless Chromium."""

import html
import json
import re
import subprocess

import pytest
import weft

NAME = '</script><img src=x onerror="document.title=1">&lt;\\N"'


def in_browser(path, script):
    """Gives what the script returns, and fails on any error in the page."""
    probe = f"""<script>document.body.append(Object.assign(document.createElement('output'),
        {{textContent: JSON.stringify([errors, (() => {{ {script} }})()])}}))</script>"""
    watch = "<script>const errors = []; onerror = message => errors.push(message)</script>"
    path.write_text(path.read_text().replace("<style>", watch + "<style>", 1) + probe)
    command = [
        "chromium",
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--dump-dom",
    ]
    command += [
        f"--user-data-dir={path.parent / 'browser'}",
        "--window-size=1400,900",
        path.as_uri(),
    ]
    page = subprocess.run(command, check=True, capture_output=True, text=True, timeout=120).stdout
    errors, result = json.loads(html.unescape(re.findall("<output>(.*)</output>", page)[-1]))
    assert errors == []
    return result


@pytest.fixture
def source_lines():
    weft.set_source_lines(True)
    yield
    weft.set_source_lines(False)


TOUR = """
    const shape = document.getElementById(`kernel-${data.kernels.length - 1}`);
    showKernel(data.kernels.length - 1, true);
    const box = shape.getBoundingClientRect();
    showKernel(0, false);
    document.elementFromPoint(box.right - 5, (box.top + box.bottom) / 2)
      .dispatchEvent(new MouseEvent('click', {bubbles: true}));
    const count = selector => document.querySelectorAll(selector).length;
    const seen = {title: $('title').textContent, picture: $('picture').textContent, passes: {},
                  kernels: count('.k'), removed: count('.removed'), images: count('img')};
    for (let k = 0; k < 6; ++k) {
      const name = $('tabs').children[k].textContent;
      $('tabs').children[k].click();
      seen[name] = $('code').textContent;
    }
    for (let k = 0; k < data.stages.length; ++k) {
      $('back').click();
      seen.passes[$('title').textContent] = $('code').textContent;
    }
    return seen;"""


def test_a_small_graph(tmp_path, source_lines):
    x = weft.tensor([[1.0] * 40] * 40)
    weft.set_name(x, NAME)
    with weft.NameScope(NAME):
        y = (x.t().contiguous() @ x).tanh()
    weft.write_report([y], tmp_path / "report.html")
    assert not re.search(r"(src|href)=.?(https?:)?//", (tmp_path / "report.html").read_text())
    seen = in_browser(tmp_path / "report.html", TOUR)
    assert (seen["title"], seen["kernels"], seen["removed"], seen["images"]) == (
        "kernel 1: tanh",
        2,
        1,
        0,
    )
    assert NAME[:20] in seen["picture"]
    assert "y = (x.t().contiguous() @ x).tanh()" in seen["Source"] and "= tanh f32" in seen["Loops"]
    assert "define void @weft_tanh" in seen["LLVM IR"] and ".globl\tweft_tanh" in seen["Assembly"]
    assert "tanhf(" in seen["CUDA"]
    assert re.match(r"- %\d+ = contiguous", seen["passes"]["After remove_copies"])


def test_a_transformers_training_step(tmp_path, source_lines):
    nn, x = weft.nn, weft.rand(2, 16, 64)
    layers = [[nn.Linear(64, 192), nn.Linear(64, 256), nn.Linear(256, 64)] for _ in range(12)]
    weights = [each for layer in layers for part in layer for each in part.parameters()]
    weft.eval(x, *weights)
    # Each layer starts from the input, since weft would cut one long chain.
    total = 0
    for attend, up, down in layers:
        q, k, v = attend(x).view(2, 16, 3, 4, 16).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        h = weft.layer_norm(x + mixed.transpose(1, 2).reshape(x.shape), (64,))
        total = total + down(weft.gelu(up(h)))
    weft.write_report(weft.autograd.grad(total.sum(), weights), tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 10e6
    seen = in_browser(tmp_path / "report.html", TOUR)
    assert seen["kernels"] > 200 and seen["title"].startswith(f"kernel {seen['kernels'] - 1}:")
    assert "test_report.py" in seen["Source"] and seen["Assembly"] and seen["CUDA"]


def test_without_graphviz_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RuntimeError, match="install graphviz"):
        weft.write_report(weft.ones(2) + 1, tmp_path / "report.html")
    assert list(tmp_path.iterdir()) == []
