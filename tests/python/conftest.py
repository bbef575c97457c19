import os

import pytest


@pytest.fixture
def fuzz_rounds():
    return int(os.environ.get("WEFT_TEST_FUZZ_ROUNDS", "2"))
