"""Arguments that many of the functions share."""

from weft._core import Tensor


def finish(input: Tensor, result: Tensor, inplace: bool) -> Tensor:
    return input.copy_(result) if inplace and result is not input else result


def reduction_name(name: str, size_average: bool | None, reduce: bool | None) -> str:
    """Older programs give two flags in place of the name."""
    if size_average is None and reduce is None:
        return name
    if reduce is not None and not reduce:
        return "none"
    return "mean" if size_average is None or size_average else "sum"


def reduction_number(name: str, has_batch_mean: bool = False) -> int:
    names = ("none", "mean", "sum", "batchmean")[: 3 + has_batch_mean]
    if name not in names:
        raise ValueError(f"the reduction is {name!r}, but must be one of {names}")
    return names.index(name)
