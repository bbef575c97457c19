"""`LinAlgError` is for a matrix's values, and other mistakes are not one."""

import pytest
import torch
import weft


@pytest.mark.parametrize(
    "call",
    [
        lambda T: T.linalg.inv(T.zeros(2, 2)),
        lambda T: T.linalg.solve(T.ones(3, 2, 2), T.ones(2)),
        lambda T: T.linalg.cholesky(-T.eye(2)),
        lambda T: T.linalg.svd(T.full((2, 2), T.nan)),
        lambda T: T.linalg.inv(T.ones(2, 3)),
        lambda T: T.linalg.cholesky(T.ones(2, 2).long()),
        lambda T: T.ones(2) + T.ones(3),
    ],
)
def test_it_is_raised_where_pytorch_raises_it(call):
    def is_lin_alg_error(T):
        with pytest.raises(RuntimeError) as caught:
            call(T)
        return isinstance(caught.value, T.linalg.LinAlgError)

    assert is_lin_alg_error(weft) == is_lin_alg_error(torch)
