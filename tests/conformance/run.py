"""Runs the conformance tools, and fails on any failure that known_differences.txt does not list.

By default it runs a quick seeded share; with --all, everything. With --cuda, it runs a larger share
with the tensors on a GPU, or on the stand-in.
"""

import argparse
import fnmatch
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).parent
CASE_FILES = ["tour_cases.py", "pitfall_cases.py", "model_cases.py", "report_cases.py"]
CASE_FILES += ["numerics_cases.py", "optimiser_cases.py", "protocol_cases.py"]
# In front of a command, it has no graph compiled whole. Without it, every graph is.
OP_BY_OP = "op-by-op:"
OPINFO = ["opinfo.py"]
CASES = ["cases.py", *CASE_FILES]


def cuda_commands():
    chosen = [
        [OP_BY_OP, "transforms.py", "--dtype", "float64,int64", "--max-samples", "1"],
        [*OPINFO, "--dtype", "float32", "--max-samples", "3"],
        [OP_BY_OP, *OPINFO, "--dtype", "bfloat16,int64,complex64", "--max-samples", "1"],
        ["programs.py", "--count", "150"],
        ["faulty_programs.py", "--count", "60"],
        CASES,
    ]
    return [[*command, "--module", "weft_on_cuda"] for command in chosen]


def commands(everything):
    if not everything:
        return [
            [*OPINFO, "--dtype", "float64,int32,bool", "--gradgrad", "--max-samples", "3"],
            [*OPINFO, "--dtype", "float32,bfloat16,complex64", "--max-samples", "2"],
            ["programs.py", "--count", "60"],
            [OP_BY_OP, "programs.py", "--seed", "100", "--count", "60"],
            ["faulty_programs.py", "--count", "20"],
            [OP_BY_OP, "faulty_programs.py", "--count", "10"],
            CASES,
            ["aten.py", "--max-samples", "1"],
            [OP_BY_OP, "transforms.py", "--dtype", "float64,float32", "--max-samples", "1"],
        ]
    return [
        [*OPINFO, "--dtype", "all", "--gradgrad"],
        *(["programs.py", "--mode", mode, "--count", "2550"] for mode in ("autograd", "eager")),
        ["faulty_programs.py"],
        [OP_BY_OP, *OPINFO, "--max-samples", "5"],
        [OP_BY_OP, "programs.py", "--count", "500"],
        [OP_BY_OP, "faulty_programs.py", "--count", "100"],
        [OP_BY_OP, *CASES],
        ["aten.py"],
        [OP_BY_OP, "transforms.py"],
        ["transforms.py", "--dtype", "float64", "--max-samples", "3"],
        OPINFO,
        CASES,
    ]


def known_differences(command):
    files = [HERE / "known_differences.txt"]
    files += [HERE.parent / "cuda" / "known_differences.txt"] * ("weft_on_cuda" in command)
    lines = [line for file in files for line in file.read_text().splitlines()]
    return [line for line in lines if line and not line.startswith("#")]


def identify(failure):
    """A failure's title, and the options that run it again."""
    title = failure.partition("\n")[0]
    rerun = re.search(r"rerun with: --op \S+ (.*?)( --gradgrad)?$", failure, re.MULTILINE)
    return f"{title} {rerun[1]}" if rerun else title


def is_known(failure, command):
    return any(fnmatch.fnmatchcase(identify(failure), line) for line in known_differences(command))


def run(command):
    settings = os.environ | {"WEFT_COMPILE": "never" if command[0] == OP_BY_OP else "always"}
    words = [sys.executable, *(word for word in command if word != OP_BY_OP)]
    done = subprocess.run(words, cwd=HERE, env=settings, capture_output=True, text=True)
    failures = re.split(r"^FAIL ", done.stdout, flags=re.MULTILINE)[1:]
    unknown = [each for each in failures if not is_known(each, command)]
    tally = re.search(r"^[1-9]\d* passed, (\d+) failed.*\n\Z", done.stdout, re.MULTILINE)
    finished = tally is not None and int(tally[1]) == len(failures)
    shown = " ".join(command)
    summary = tally[0].strip() if finished else f"did not finish\n{done.stdout}{done.stderr}"
    report = [f"FAIL {each}" for each in unknown]
    print(*report, f"{shown}: {summary}; {len(failures) - len(unknown)} known", sep="", flush=True)
    return finished and not unknown


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--cuda", action="store_true")
    options = parser.parse_args()
    chosen = cuda_commands() if options.cuda else commands(options.all)
    # The tools run side by side, so each keeps to one core.
    os.environ.update(WEFT_NUM_THREADS="1", OMP_NUM_THREADS="1", WEFT_CACHE_DIR="none")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(run, chosen))) else 1


if __name__ == "__main__":
    sys.exit(main())
