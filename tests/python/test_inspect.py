"""Source lines, the log, the profile and the names of kernels, as a Python program sees them."""

import json
import os
import re
import subprocess
import sys

import pytest
import weft


def run(script, folder, *launcher, **settings):
    (folder / "user.py").write_text("import weft\n" + script)
    command = [*launcher, sys.executable, "user.py"]
    return subprocess.run(
        command, cwd=folder, env=os.environ | settings, capture_output=True, text=True
    )


def test_lines_are_the_users_and_not_the_packages(tmp_path):
    script = """layer = weft.nn.Linear(4, 4)
with weft.NameScope("head"):
    y = layer(weft.ones(2, 4))
print(weft.explain(y))
y[weft.tensor([9]).abs()].tolist()"""
    done = run(script, tmp_path, WEFT_SOURCE_LINES="1")
    assert "user.py:4 in head" in done.stdout and "_layers" not in done.stdout
    assert "IndexError: index at user.py:6: index 9" in done.stderr


TRIGGERS = {
    "item() at user.py:3": "(x + 1)[0].item()",
    "tolist()": "(x + 1).tolist()",
    "printing": "print(x + 1)",
    "nonzero at": "x.nonzero()",
    "sharing memory with the host": "(x + 1).numpy()",
    "a write to memory that is shared with the host": "kept = x.numpy(); x += 1",
    "the bound on a pending chain's length": "for _ in range(300): x = x.sin()",
    "the next backward pass": "for _ in range(2): sum([x.requires_grad_()] * 9).sum().backward()",
}


@pytest.mark.parametrize("why", TRIGGERS)
def test_the_log_says_what_triggered_an_evaluation(why, tmp_path):
    log = run("x = weft.tensor([1.0, 2])\n" + TRIGGERS[why], tmp_path, WEFT_LOG="eval").stderr
    first = next(line for line in log.splitlines() if line.startswith("weft: evaluating"))
    assert re.match(rf"weft: evaluating \d+ ops? for {re.escape(why)}", first)


CHANGES = {
    "f(weft.tensor([1.0, 2, 3]))": "a shape differs: f32[3] from tensor at user.py:4 was [2]",
    "f(weft.DoubleTensor([1, 2]))": "a dtype differs: f64[2] from tensor at user.py:4 was f32[2]",
    "f(weft.tensor([1.0, 2]), weft.tanh)": "an op differs: f32[2] from tanh at user.py:2 was f32",
    "(weft.tensor([1.0, 2]).exp() * 2).sum().item()": "f32[2] from tensor at user.py:4 may now be",
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_log_says_how_a_plan_differs_from_the_nearest(change, tmp_path):
    script = """def f(x, op=weft.exp): (op(x) * 2).sum().item()
f(weft.tensor([1.0, 2])); f(weft.tensor([3.0, 4])); weft.eval(weft.rand(5).sort()[0])
"""
    lines = run(script + change, tmp_path, WEFT_LOG="compile").stderr.splitlines()
    assert len(lines) == 3 and lines[0].endswith("the first")
    assert "built plan 3" in lines[2] and "from plan 1, " + CHANGES[change] in lines[2]


@pytest.mark.parametrize("name", ["WEFT_LOG", "WEFT_SOURCE_LINES", "WEFT_PERF_MAP"])
def test_a_bad_setting_is_named(name, tmp_path):
    assert (
        f"{name}: 'yes' is not one of"
        in run("weft.rand(2).tolist()", tmp_path, **{name: "yes"}).stderr
    )


def test_a_profile_of_the_whole_process(tmp_path):
    script = """x = weft.rand(1000, 1000)
weft.eval(x)
with weft.NameScope('"</script>\\n'):
    for _ in range(5): weft.eval(x * x + x)"""
    table = run(script, tmp_path, WEFT_PROFILE="trace.json").stderr
    phases = {
        name: float(time) for name, time in re.findall(r"^([a-z ]+?) +([\d.]+) ms", table, re.M)
    }
    assert phases.pop("in all") >= sum(phases.values()) and min(phases.values()) > 0
    assert list(phases) == ["recording", "launching", "passes", "compiling", "kernels"]
    calls, _, micros, gigabytes, gigaflops = map(
        float, re.search(r"(.*)weft_mul_add", table)[1].split()
    )
    assert calls == 5
    assert gigabytes == pytest.approx(8e3 / micros, abs=0.1, rel=0.01)
    assert gigaflops == pytest.approx(2e3 / micros, abs=0.1, rel=0.01)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"][1:]
    kernels = [event for event in events if event["name"].startswith("weft_mul_add")]
    assert [event["args"]["at"] for event in kernels] == [r"\"</script>\x0a"] * 5
    for kernel in kernels:
        around = [each for each in events if each["ts"] < kernel["ts"] < each["ts"] + each["dur"]]
        assert [each["name"] for each in around] == ["eval()"]


def test_a_profiler_as_a_block():
    with weft.Profiler() as profiler:
        weft.rand(9).sort()[0].tolist()
    weft.rand(9).cumsum(0).tolist()
    assert "  sort" in profiler.table() and "cumsum" not in profiler.table()


def test_perf_is_told_each_kernels_name(tmp_path):
    script = "import os; print(os.getpid()); weft.tensor([1.0]).exp().item()"
    path = f"/tmp/perf-{run(script, tmp_path, WEFT_PERF_MAP='1').stdout.strip()}.map"
    with open(path) as names:
        os.remove(path)
        assert re.search(r"^[0-9a-f]+ [0-9a-f]+ weft_exp_[0-9a-f]{6}$", names.read(), re.M)
