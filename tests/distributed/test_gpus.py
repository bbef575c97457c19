"""The same programs over NCCL. They need two GPUs, or the stand-in."""

import pytest


@pytest.mark.parametrize("program", ["collectives.py", "training.py"])
def test_two_ranks(launcher, program):
    assert "all passed" in launcher.run(2, program, WEFT_TEST_BACKEND="nccl")
