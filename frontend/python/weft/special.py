"""Special functions, as in `torch.special`."""

from weft import _core

chebyshev_polynomial_t = _core._special_chebyshev_polynomial_t
chebyshev_polynomial_u = _core._special_chebyshev_polynomial_u
chebyshev_polynomial_v = _core._special_chebyshev_polynomial_v
chebyshev_polynomial_w = _core._special_chebyshev_polynomial_w
digamma = _core.digamma
entr = _core._special_entr
erf = _core.erf
erfc = _core.erfc
erfcx = _core._special_erfcx
erfinv = _core.erfinv
exp2 = _core.exp2
expit = _core.sigmoid
expm1 = _core.expm1
gammainc = _core.igamma
gammaincc = _core.igammac
gammaln = _core.lgamma
hermite_polynomial_h = _core._special_hermite_polynomial_h
hermite_polynomial_he = _core._special_hermite_polynomial_he
i0 = _core.i0
i0e = _core._special_i0e
i1 = _core._special_i1
i1e = _core._special_i1e
laguerre_polynomial_l = _core._special_laguerre_polynomial_l
legendre_polynomial_p = _core._special_legendre_polynomial_p
log1p = _core.log1p
log_ndtr = _core._special_log_ndtr
log_softmax = _core.log_softmax
logit = _core.logit
logsumexp = _core.logsumexp
modified_bessel_i0 = _core.i0
modified_bessel_i1 = _core._special_i1
multigammaln = _core.mvlgamma
ndtr = _core._special_ndtr
ndtri = _core._special_ndtri
polygamma = _core.polygamma
psi = _core.digamma
round = _core.round
sinc = _core.sinc
softmax = _core.softmax
spherical_bessel_j0 = _core._special_spherical_bessel_j0
xlog1py = _core._special_xlog1py
xlogy = _core.xlogy
zeta = _core._special_zeta
