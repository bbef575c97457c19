"""Comparing tensors in tests, as in `torch.testing`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from weft import _core, _types

# Relative and absolute. Other dtypes must be equal.
_TOLERANCES = {
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "complex64": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
    "complex128": (1e-7, 1e-7),
}


def _difference(
    actual: Any, expected: Any, bounds: Any, equal_nan: bool, alike: list[str]
) -> str | None:
    for kind in (Mapping, Sequence):
        if isinstance(actual, kind) and isinstance(expected, kind) and not isinstance(actual, str):
            keys = [
                list(each) if kind is Mapping else list(range(len(each)))
                for each in (actual, expected)
            ]
            if set(keys[0]) != set(keys[1]):
                return f"the items {keys[0]} are not {keys[1]}"
            found = (
                (key, _difference(actual[key], expected[key], bounds, equal_nan, alike))
                for key in keys[0]
            )
            return next((f"[{key!r}]: {problem}" for key, problem in found if problem), None)
    if actual is None or expected is None:
        return None if actual is expected else f"{actual} is not {expected}"
    a, b = (
        _core.as_tensor(x, _types.float64 if isinstance(x, float) else None).detach()
        for x in (actual, expected)
    )
    for name in alike:
        if getattr(a, name) != getattr(b, name):
            return f"the {name} {getattr(a, name)} is not {getattr(b, name)}"
    rtol, atol = bounds or max(
        _TOLERANCES.get(str(x.dtype).removeprefix("weft."), (0.0, 0.0)) for x in (a, b)
    )
    dtype = _core.promote_types(a.dtype, b.dtype)
    a, b = a.cpu().to(dtype), b.cpu().to(dtype)
    wrong = (~a.isclose(b, rtol, atol, equal_nan)).nonzero()
    if len(wrong) == 0:
        return None
    place = tuple(wrong[0].tolist())
    example = f"at {place}, {a[place].item()} is not {b[place].item()}"
    return f"{len(wrong)} of {a.numel()} elements differ; {example}"


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    if (rtol is None) != (atol is None):
        raise ValueError("give both rtol and atol, or neither")
    alike = ["shape"] + ["dtype"] * check_dtype + ["device"] * check_device
    if problem := _difference(
        actual, expected, None if rtol is None else (rtol, atol), equal_nan, alike
    ):
        raise AssertionError(msg(problem) if callable(msg) else msg or problem)
