import subprocess
import sys
from pathlib import Path

import pytest
from torch.utils import cpp_extension


def words(program, folder):
    text = subprocess.run(
        [program, folder / "saved.pt"], check=True, capture_output=True, text=True
    ).stdout
    numbers = [float(word) for word in text.split() if word[0].isdigit()]
    return [word for word in text.split() if not word[0].isdigit()], numbers


def test_a_libtorch_program_ports_by_relinking(build, tmp_path):
    source, peer = Path(__file__).parent.parent / "package/port.cpp", tmp_path / "with_libtorch"
    command = ["c++", "-std=c++20", source, "-o", peer]
    command += [f"-isystem{path}" for path in cpp_extension.include_paths()]
    for path in [*cpp_extension.library_paths(), f"{sys.prefix}/lib"]:
        command += [f"-L{path}", f"-Wl,-rpath,{path}"]
    subprocess.run([*command, "-ltorch_cpu", "-lc10", "-Wl,--disable-new-dtags"], check=True)
    names, numbers = words(peer, tmp_path)
    assert len(numbers) == 27
    assert words(build / "tests/weft_port", tmp_path) == (names, pytest.approx(numbers, rel=1e-7))
