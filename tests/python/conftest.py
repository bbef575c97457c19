import os
from pathlib import Path

import pytest
import weft


@pytest.fixture
def build():
    return Path(weft._core.__file__).parents[2]


@pytest.fixture
def fuzz_rounds():
    return int(os.environ.get("WEFT_TEST_FUZZ_ROUNDS", "2"))
