"""Starts the programs of ranks/ under mpirun."""

import os
import random
import signal
import sys
import time
from pathlib import Path

import pytest
import weft

sys.path.append(str(Path(__file__).parents[2] / "bench"))
import two_hosts  # noqa: E402

CHECKPOINT = weft.distributed.checkpoint.FILE


@pytest.mark.parametrize("program", ["collectives.py", "training.py"])
@pytest.mark.parametrize("count", [None, 2, 4])
def test_every_case(launcher, count, program):
    assert "all passed" in launcher.run(count, program)


@pytest.mark.skipif("WEFT_TEST_STRESS" not in os.environ, reason="it takes 12 GB")
def test_past_two_to_the_31_elements(launcher):
    assert "all passed" in launcher.run(2, "collectives.py", "past_two_to_the_31_elements")


def test_across_two_network_namespaces(launcher):
    try:
        hosts = two_hosts.TwoHosts()
    except two_hosts.NoNamespaces as error:
        pytest.skip(str(error))
    with hosts:
        before = hosts.bytes_sent()
        job = launcher.start(hosts.mpirun(launcher.command(None, "training.py")))
        assert "all passed" in launcher.finish(job) and job.returncode == 0
        assert hosts.bytes_sent() - before > 50_000


def test_a_checkpoint_resumes_on_another_number_of_ranks(launcher, tmp_path):
    launcher.run(None, "training.py", "resume", FOLDER=tmp_path / "one", LAST=9)
    for count, last in [(4, 3), (2, 6), (3, 9)]:
        launcher.run(count, "training.py", "resume", FOLDER=tmp_path / "many", LAST=last)
    one, many = (weft.load(tmp_path / name / CHECKPOINT) for name in ("one", "many"))
    assert many["step"] == 9
    for name, x in one["model"].items():
        assert weft.allclose(x, many["model"][name], 1e-9, 1e-9)


def test_killing_a_rank_at_20_moments_spoils_nothing(launcher, tmp_path):
    dice, folder = random.Random(0), tmp_path / "killed"
    command = launcher.command(2, "training.py", "resume")
    for _ in range(20):
        job = launcher.start(
            command, FOLDER=folder, LAST=10**6, OMPI_MCA_odls_base_sigkill_timeout=0
        )
        ranks = [int(job.stdout.readline().removeprefix("process")) for _ in range(2)]
        time.sleep(dice.uniform(0, 0.1))
        os.kill(dice.choice(ranks), signal.SIGKILL)
        assert "process rank" in launcher.finish(job, 30) and job.returncode != 0
    last = weft.load(folder / CHECKPOINT)["step"] + 3
    for each in (folder, tmp_path / "straight"):
        launcher.run(2, "training.py", "resume", FOLDER=each, LAST=last)
    assert (folder / CHECKPOINT).read_bytes() == (tmp_path / "straight" / CHECKPOINT).read_bytes()


def test_a_rank_that_hangs_or_leaves_ends_the_job(launcher):
    output = launcher.run(2, "training.py", "hang", succeeds=False, WEFT_TIMEOUT=2)
    assert "rank 0 waited more than 2 s for all_reduce" in output
    output = launcher.run(2, "training.py", "leave_early", succeeds=False)
    assert "rank 0 is at all_reduce" in output and "rank 1 at its end" in output


def test_ranks_divide_the_cores_of_their_host(launcher):
    output = launcher.run(2, "training.py", "report_threads", options=["--bind-to", "none"])
    assert output.count(f"threads {max(weft.get_num_threads() // 2, 1)}\n") == 2


def test_what_is_missing_is_named(launcher, tmp_path):
    def complaint(**settings):
        return launcher.run(None, "training.py", succeeds=False, **settings)

    for name in ("libmpi.so.40", "libnccl.so.2"):
        (tmp_path / name).write_text("not a library")
    hidden = {"LD_LIBRARY_PATH": tmp_path, "CUDA_HOME": tmp_path}
    assert "Install Open MPI" in complaint(OMPI_COMM_WORLD_SIZE=2, **hidden)
    assert "Install NCCL" in complaint(WEFT_TEST_BACKEND="nccl", **hidden)
    assert "WORLD_SIZE is 2, but MPI did not start" in complaint(WORLD_SIZE=2)
    assert "all passed" in launcher.run(None, "training.py", "report_threads", **hidden)


def test_train_cnn_needs_no_other_arguments(launcher, tmp_path):
    program = Path(weft._core.__file__).parents[2] / "examples/train_cnn"
    output = launcher.run(
        2, program, "--epochs=1", "--stop-after=100", "--checkpoint", tmp_path / "a"
    )
    assert output.count("Test accuracy") == 1 and float(output.split()[-1].rstrip("%")) > 75
    output = launcher.run(
        None, program, "--epochs=1", "--stop-after=101", "--checkpoint", tmp_path / "a"
    )
    assert "Resuming after step 100" in output
