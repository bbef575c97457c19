import os
import subprocess
import sys

PROGRAM = """
import weft
x = weft.arange(16.0).view(4, 4)
print((x @ x.tan()).softmax(1).tolist())
print(weft.stats().kernels_compiled, weft.stats().disk_cache_hits)
"""


def test_a_second_process_compiles_nothing(tmp_path):
    environment = os.environ | {"WEFT_CACHE_DIR": str(tmp_path / "kernels")}
    cold, warm = (
        subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment).splitlines()
        for _ in range(2)
    )
    compiled, hits = cold[1].split()
    assert int(compiled) > 0 and int(hits) == 0
    assert warm == [cold[0], b"0 " + compiled]
