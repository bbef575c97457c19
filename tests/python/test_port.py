"""C++ programs that are built against both libtorch and weft."""

import subprocess
import sys
from pathlib import Path

import pytest
from torch.utils import cpp_extension


def with_libtorch(name, folder):
    source, program = Path(__file__).parent.parent / f"package/{name}.cpp", folder / name
    command = ["c++", "-std=c++20", source, "-o", program]
    command += [f"-isystem{path}" for path in cpp_extension.include_paths()]
    for path in [*cpp_extension.library_paths(), f"{sys.prefix}/lib"]:
        command += [f"-L{path}", f"-Wl,-rpath,{path}"]
    subprocess.run([*command, "-ltorch_cpu", "-lc10", "-Wl,--disable-new-dtags"], check=True)
    return program


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def words(program, folder):
    text = output(program, folder / "saved.pt")
    numbers = [float(word) for word in text.split() if word[0].isdigit()]
    return [word for word in text.split() if not word[0].isdigit()], numbers


def test_a_libtorch_program_ports_by_relinking(build, tmp_path):
    names, numbers = words(with_libtorch("port", tmp_path), tmp_path)
    assert len(numbers) == 27
    assert words(build / "tests/weft_port", tmp_path) == (names, pytest.approx(numbers, rel=1e-7))


def test_the_corners_of_the_cpp_interface_print_as_with_libtorch(build, tmp_path):
    expected = output(with_libtorch("corners", tmp_path)).splitlines()
    assert len(expected) > 200
    assert output(build / "tests/weft_corners").splitlines() == expected


def test_layers_loaders_and_optimisers_compute_as_with_libtorch(build, tmp_path):
    names, numbers = words(with_libtorch("layers", tmp_path), tmp_path)
    assert len(numbers) == 26
    assert words(build / "tests/weft_layers", tmp_path) == (names, pytest.approx(numbers, rel=1e-7))


def test_modules_print_clone_and_resume_from_libtorchs_archives(build, tmp_path):
    theirs, ours = with_libtorch("modules", tmp_path), build / "tests/weft_modules"
    output(theirs, "write", tmp_path)
    expected = output(theirs, "read", tmp_path).splitlines()
    assert len(expected) > 60
    assert output(ours, "read", tmp_path).splitlines() == expected
    output(ours, "write", tmp_path)
    assert output(ours, "read", tmp_path).splitlines() == expected
