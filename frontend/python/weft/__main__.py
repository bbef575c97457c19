"""`python -m weft script.py [arguments]`, or `python -m weft -m module [arguments]`.

It runs a PyTorch program as it is: `torch` and its submodules mean weft.
"""

import os
import runpy
import sys

from weft._as_torch import install

USAGE = "usage: python -m weft SCRIPT [ARGUMENTS]\n       python -m weft -m MODULE [ARGUMENTS]"


def main(arguments: list[str]) -> None:
    is_module = arguments[:1] == ["-m"]
    if len(arguments) <= is_module or arguments[is_module].startswith("-"):
        sys.exit(USAGE)
    install()
    sys.argv = arguments[is_module:]
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    elif not os.path.exists(sys.argv[0]):
        sys.exit(f"weft: there is no script {sys.argv[0]}")
    else:
        sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main(sys.argv[1:])
