import os
import subprocess
import sys
from pathlib import Path

import pytest

RANKS = Path(__file__).parent / "ranks"
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe"]


class Launcher:
    """The ranks of all jobs share one kernel cache, as those of a host do."""

    def __init__(self, cache):
        self.settings = {"WEFT_CACHE_DIR": str(cache), "WEFT_TIMEOUT": "120"}

    def start(self, command, **settings):
        env = os.environ | self.settings | {name: str(x) for name, x in settings.items()}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(list(map(str, command)), env=env, text=True, **pipes)

    def command(self, count, program, *cases, options=()):
        launcher = [*MPIRUN, *options, "-n", count] if count else []
        python = [sys.executable, RANKS / program] if isinstance(program, str) else [program]
        return [*launcher, *python, *cases]

    def finish(self, job, seconds=600):
        try:
            return job.communicate(timeout=seconds)[0]
        finally:
            job.terminate()

    def run(self, *arguments, options=(), succeeds=True, **settings):
        job = self.start(self.command(*arguments, options=options), **settings)
        output = self.finish(job)
        assert (job.returncode == 0) == succeeds, output
        return output


@pytest.fixture(scope="session")
def launcher(tmp_path_factory):
    return Launcher(tmp_path_factory.mktemp("kernels"))
