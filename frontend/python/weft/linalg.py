"""Linear algebra, as in `torch.linalg`. Decompositions run on the CPU."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from weft import _core, _types
from weft._core import Tensor

_Dims = int | Sequence[int] | None
_Dtype = _types.dtype | None


class LinAlgError(RuntimeError):
    """A matrix is singular, not positive-definite or not finite, or an iteration failed on it."""


class QR(NamedTuple):
    Q: Tensor
    R: Tensor


class SVD(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class Eigh(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class Slogdet(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class InvEx(NamedTuple):
    inverse: Tensor
    info: Tensor


class SolveEx(NamedTuple):
    result: Tensor
    info: Tensor


class CholeskyEx(NamedTuple):
    L: Tensor
    info: Tensor


def norm(
    A: Tensor, ord: Any = None, dim: _Dims = None, keepdim: bool = False, *, dtype: _Dtype = None
) -> Tensor:
    return _core._linalg_norm(A, ord, dim, keepdim, dtype=dtype)


def vector_norm(
    x: Tensor, ord: float = 2, dim: _Dims = None, keepdim: bool = False, *, dtype: _Dtype = None
) -> Tensor:
    return _core._linalg_vector_norm(x, ord, dim, keepdim, dtype=dtype)


def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: _Dtype = None,
) -> Tensor:
    return _core._linalg_matrix_norm(A, ord, dim, keepdim, dtype=dtype)


def inv(A: Tensor) -> Tensor:
    return _core._linalg_inv(A)


def inv_ex(A: Tensor, *, check_errors: bool = False) -> InvEx:
    return InvEx(*_core._linalg_inv_ex(A, check_errors))


def solve_ex(A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False) -> SolveEx:
    return SolveEx(*_core._linalg_solve_ex(A, B, left, check_errors))


def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    return _core._linalg_solve(A, B, left)


def solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    return _core._linalg_solve_triangular(A, B, upper, left, unitriangular)


def det(A: Tensor) -> Tensor:
    return _core._linalg_det(A)


def slogdet(A: Tensor) -> Slogdet:
    return Slogdet(*_core._linalg_slogdet(A))


def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    return _core._linalg_cholesky(A, upper)


def cholesky_ex(A: Tensor, *, upper: bool = False, check_errors: bool = False) -> CholeskyEx:
    return CholeskyEx(*_core._linalg_cholesky_ex(A, upper, check_errors))


def qr(A: Tensor, mode: str = "reduced") -> QR:
    return QR(*_core._linalg_qr(A, mode))


def svd(A: Tensor, full_matrices: bool = True) -> SVD:
    return SVD(*_core._linalg_svd(A, full_matrices))


def svdvals(A: Tensor) -> Tensor:
    return _core._linalg_svdvals(A)


def eigh(A: Tensor, UPLO: str = "L") -> Eigh:
    return Eigh(*_core._linalg_eigh(A, UPLO))


def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    return _core._linalg_eigvalsh(A, UPLO)


def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    return A.diagonal(offset, dim1, dim2)


def pinv(
    A: Tensor, rcond: Any = None, hermitian: bool = False, *, atol: Any = None, rtol: Any = None
) -> Tensor:
    return _core._linalg_pinv(
        A, atol=atol, rtol=rtol if rcond is None else rcond, hermitian=hermitian
    )


def matrix_rank(
    A: Tensor, tol: Any = None, hermitian: bool = False, *, atol: Any = None, rtol: Any = None
) -> Tensor:
    atol, rtol = (atol, rtol) if tol is None else (tol, 0.0)
    return _core._linalg_matrix_rank(A, atol=atol, rtol=rtol, hermitian=hermitian)


cond = _core._linalg_cond
cross = _core._linalg_cross
eig = _core._linalg_eig
eigvals = _core._linalg_eigvals
householder_product = _core._linalg_householder_product
lstsq = _core._linalg_lstsq
lu = _core._linalg_lu
lu_factor = _core._linalg_lu_factor
lu_factor_ex = _core._linalg_lu_factor_ex
lu_solve = _core._linalg_lu_solve
matmul = _core.matmul
matrix_exp = _core.matrix_exp
matrix_power = _core.matrix_power
multi_dot = _core._linalg_multi_dot
tensorinv = _core._linalg_tensorinv
tensorsolve = _core._linalg_tensorsolve
vander = _core._linalg_vander
vecdot = _core._linalg_vecdot
