"""Whatever is wrong with the kernel cache's folder, a program gives the right result."""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

PROGRAM = """
import os, resource, signal, weft
{setup}
x = weft.arange(16).view(4, 4)
for k in range({count}):
    y, expected = x, 5
    for digit in f"{{k:b}}":
        y, expected = (y * 3, expected * 3) if digit == "1" else (y ^ 6, expected ^ 6)
    assert y.flip(0).tolist()[2][1] == expected
assert (x.float() @ x.float().t()).tolist()[0][0] == 14
print(weft.stats().kernels_compiled, weft.stats().disk_cache_hits)
"""


def start(folder, setup="", count=4, **settings):
    command = [sys.executable, "-c", PROGRAM.format(setup=setup, count=count)]
    settings |= {"WEFT_CACHE_DIR": str(folder)}
    return subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE)


def finish(process):
    """How many kernels it compiled, and how many it found."""
    output = process.communicate(timeout=120)[0]
    assert process.returncode == 0
    return tuple(map(int, output.split()))


@pytest.fixture
def filled(tmp_path):
    compiled, found = finish(start(tmp_path))
    assert compiled > 0 == found
    return compiled


def test_a_second_process_compiles_nothing(tmp_path, filled):
    assert finish(start(tmp_path)) == (0, filled)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[random.Random(len(content)).randrange(len(content))] ^= 4
    path.write_bytes(content)


DAMAGE = {
    "a flipped bit": flip_a_bit,
    "truncated": lambda path: os.truncate(path, path.stat().st_size - 1),
    "empty": lambda path: os.truncate(path, 0),
    "huge": lambda path: os.truncate(path, 1 << 36),
    "a pipe": lambda path: (path.unlink(), os.mkfifo(path)),
    "writable by others": lambda path: path.chmod(0o666),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_replaced(damage, tmp_path, filled):
    for path in tmp_path.iterdir():
        DAMAGE[damage](path)
    assert finish(start(tmp_path)) == (filled, 0)
    assert finish(start(tmp_path)) == (0, filled)


def test_entries_under_each_others_names_are_not_used(tmp_path, filled):
    paths = list(tmp_path.iterdir())
    contents = [path.read_bytes() for path in paths]
    for path, content in zip(paths, contents[1:] + contents[:1], strict=True):
        path.write_bytes(content)
    assert finish(start(tmp_path)) == (filled, 0)


def test_a_folder_that_others_can_write_is_not_loaded_from(tmp_path, filled):
    tmp_path.chmod(0o777)
    assert finish(start(tmp_path)) == (filled, 0)


def test_another_builds_entries_are_not_used(tmp_path, build):
    def count_after_running_the_tool():
        command = [build / "tools/weft-opt", "--run"]
        settings = os.environ | {"WEFT_CACHE_DIR": str(tmp_path)}
        subprocess.run(command, input=b"%x = iota i64[16] return %x", env=settings, check=True)
        return len(list(tmp_path.iterdir()))

    assert count_after_running_the_tool() == 1
    finish(start(tmp_path, "weft.arange(16).tolist(); assert weft.stats().disk_cache_hits == 0"))
    # An entry also names the processor and each of its features, and is found only under all that.
    assert all(
        b"LLVM" in path.read_bytes() and b"+sse2" in path.read_bytes()
        for path in tmp_path.iterdir()
    )


def test_a_read_only_folder_is_still_read():
    # Root may write anywhere.
    setup = "os.seteuid(os.stat(os.environ['WEFT_CACHE_DIR']).st_uid)"
    with tempfile.TemporaryDirectory() as name:
        os.chown(name, os.geteuid() or 65534, -1)
        compiled, _ = finish(start(name, setup))
        os.chmod(name, 0o500)
        assert finish(start(name, setup, count=6)) == (2, compiled)
        assert len(list(Path(name).iterdir())) == compiled


def test_no_room_for_a_file(tmp_path):
    setup = "signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\n"
    setup += "resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))"
    assert finish(start(tmp_path, setup))[1] == 0
    assert list(tmp_path.iterdir()) == []


def test_a_path_that_cannot_be_a_folder():
    assert finish(start("/dev/null/weft"))[1] == 0


def test_eight_processes_of_which_some_are_killed(tmp_path):
    for turn in range(20 if "WEFT_TEST_STRESS" in os.environ else 1):
        folder = tmp_path / str(turn)
        folder.mkdir(0o700)
        processes = [start(folder, count=150) for _ in range(8)]
        for k, victim in enumerate(processes[:4]):
            while len(os.listdir(folder)) < 20 * (k + 1) and victim.poll() is None:
                time.sleep(0.001)
            victim.kill()
            victim.communicate()
        totals = {sum(finish(process)) for process in processes[4:]}
        assert {finish(start(folder, count=150))} == {(0, total) for total in totals}
