"""A power spectrum. NumPy's FFT runs between two compiled pieces, with partial=True."""

import numpy as np
import showing


def spectrum(signals, times):
    """In decibels, for each row, after removing its mean and tapering it."""
    taper = 0.42 - 0.5 * np.cos(2 * np.pi * times) + 0.08 * np.cos(4 * np.pi * times)
    centred = signals - signals.mean(axis=1, keepdims=True)
    modes = np.fft.rfft(centred / centred.std(axis=1, keepdims=True) * taper)
    return 10 * np.log10(modes.real**2 + modes.imag**2 + 1e-12)


def make_arguments(size):
    times = np.linspace(0, 1, 1024)
    noise = np.random.default_rng(0).standard_normal((max(int(4000 * size), 4), 1024))
    return np.sin(2 * np.pi * 100 * times) + noise, times


if __name__ == "__main__":
    showing.main(__doc__, spectrum, make_arguments, partial=True)
