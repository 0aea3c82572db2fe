"""An iteration to convergence. Python needs the error on each trip, so this takes partial=True."""

import numpy as np
import showing


def relax(source, tolerance):
    """Solves a screened Poisson equation by Jacobi's method."""
    u, error, sweeps = np.zeros_like(source), np.inf, 0
    while error > tolerance:
        new = u.copy()
        new[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] + source[1:-1, 1:-1]) / 4.5
        error = np.abs(new - u).max()
        u, sweeps = new, sweeps + 1
    return u, sweeps


def make_arguments(size):
    side = max(int(1000 * size), 8)
    return np.random.default_rng(0).standard_normal((side, side)), 1e-6


if __name__ == "__main__":
    showing.main(__doc__, relax, make_arguments, partial=True)
