"""Signals, forks, exits and neighbours, in a Python process."""

import os
import signal
import subprocess
import sys

import pytest


def run(script):
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "step", ["x = x + 1", "x += 1; x.sum().item()", "(w * x).sum().backward()"]
)
def test_ctrl_c_interrupts_a_loop(step):
    script = f"""import signal, weft
signal.signal(signal.SIGINT, signal.default_int_handler)
x, w = weft.zeros(500, 500), weft.ones(500, requires_grad=True)
def loop(x):
    for k in range(10**12):
        {step}
        if k == 300: print(flush=True)
try:
    loop(x)
except KeyboardInterrupt:
    print(bool(x.min() == x.max()))"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == b"True\n"


BUSY = """import os, threading, time, numpy, weft
w = weft.ones(300, requires_grad=True)
def work(k):
    y = weft.from_numpy(numpy.ones((300, 300), "f4")) * w
    for digit in f"{k:b}": y = y + 0 if digit == "1" else y * 1
    with weft.ModeGuard("eager" if k % 2 else "lazy"): y.sum().backward()
    return y.sum().item() == 90000
def keep_busy():
    for k in range(10**9): assert work(k)
for _ in range(3): threading.Thread(target=keep_busy, daemon=True).start()
time.sleep(0.3)
"""


@pytest.mark.parametrize(
    "more", ["", "w.register_hook(lambda _: time.sleep(0.001)); time.sleep(0.1)"]
)
def test_exit_while_daemon_threads_evaluate_or_are_in_a_hook(more):
    # The last object gives them time to wake while Python is exiting.
    last = """
class Slow:
    def __del__(self, sleep=time.sleep): sleep(0.1)
__import__("sys").slow = Slow()"""
    for _ in range(2):
        run(BUSY + more + last)


def test_fork_while_threads_evaluate():
    script = """for k in range(10):
    if (child := os.fork()) == 0: os._exit(not work(1000 + k))
    assert os.waitpid(child, 0)[1] == 0"""
    run(BUSY + script)


@pytest.mark.parametrize("modules", ["weft, torch", "torch, weft"])
def test_beside_pytorch(modules):
    script = f"""import {modules}
for engine in (weft, torch, weft):
    print((engine.ones(300, 300) @ engine.ones(300, 300)).sqrt().square().round().mean().item())"""
    assert run(script).split() == ["300.0"] * 3


@pytest.mark.parametrize(
    "setting, expected",
    [
        ({}, "True True"),
        ({"WEFT_CONVOLUTION": "direct"}, "False True"),
        ({"WEFT_KEEP_MB": "0"}, "True False"),
        ({"WEFT_KEEP_MB": "-1"}, "WEFT_KEEP_MB: '-1' is not a count of megabytes"),
    ],
)
def test_winograd_and_kept_weights_can_be_turned_off(setting, expected):
    program = """if True:
        import weft
        x, w = weft.randn(1, 32, 20, 20), weft.randn(32, 32, 3, 3)
        call = lambda: weft.conv2d(weft.conv2d(x, w), w)
        weft.eval(x, w)
        for _ in range(6):
            weft.eval(call())
        print("winograd" in weft.dump(call(), stage="loops"), weft.stats().kept_bytes > 0)
    """
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | setting, capture_output=True, text=True
    )
    assert expected in done.stdout + done.stderr
