"""Saving memory in a backward pass by computing values again.

The function is called once. Its ops run again, with the same random bits and no other effect.
"""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

from weft import _core


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    context_fn: Callable[[], tuple[Any, Any]] | None = None,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """Calls the function, whose ops keep nothing for the backward pass but what it was given."""
    with context_fn()[0] if context_fn else contextlib.nullcontext(), _core.CheckpointGuard():
        return function(*args, **kwargs)


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    """Calls the functions in turn, with a checkpoint around each segment of them but the last."""
    steps = list(functions)
    if not 0 < segments <= len(steps):
        raise ValueError(f"checkpoint_sequential: cannot cut {len(steps)} functions in {segments}")
    length = len(steps) // segments
    for _ in range(segments - 1):
        with _core.CheckpointGuard():
            for step in steps[:length]:
                input = step(input)
        del steps[:length]
    for step in steps:
        input = step(input)
    return input
