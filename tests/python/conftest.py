import os
from pathlib import Path

import pytest
import weft

# Tests are each a new graph, and are there to try the compiler. weft reads this at its first one.
os.environ.setdefault("WEFT_COMPILE", "always")


@pytest.fixture
def build():
    return Path(weft._core.__file__).parents[2]


@pytest.fixture
def fuzz_rounds():
    return int(os.environ.get("WEFT_TEST_FUZZ_ROUNDS", "2"))
