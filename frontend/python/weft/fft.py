"""Discrete Fourier transforms, as in `torch.fft`."""

from weft import _core

fft = _core._fft_fft
fft2 = _core._fft_fft2
fftfreq = _core._fft_fftfreq
fftn = _core._fft_fftn
fftshift = _core._fft_fftshift
hfft = _core._fft_hfft
hfft2 = _core._fft_hfft2
hfftn = _core._fft_hfftn
ifft = _core._fft_ifft
ifft2 = _core._fft_ifft2
ifftn = _core._fft_ifftn
ifftshift = _core._fft_ifftshift
ihfft = _core._fft_ihfft
ihfft2 = _core._fft_ihfft2
ihfftn = _core._fft_ihfftn
irfft = _core._fft_irfft
irfft2 = _core._fft_irfft2
irfftn = _core._fft_irfftn
rfft = _core._fft_rfft
rfft2 = _core._fft_rfft2
rfftfreq = _core._fft_rfftfreq
rfftn = _core._fft_rfftn
