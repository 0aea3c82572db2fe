"""The Mandelbrot set, with a mask of the points that have not escaped yet."""

import numpy as np
import showing


def mandelbrot(x, y, iterations=100):
    c = x[np.newaxis, :] + 1j * y[:, np.newaxis]
    z = np.zeros_like(c)
    counts = np.zeros(c.shape, dtype=np.int32)
    inside = np.ones(c.shape, dtype=bool)
    for i in range(iterations):
        z[inside] = z[inside] ** 2 + c[inside]
        inside[np.abs(z) > 2] = False
        counts[inside] = i
    return counts


def make_arguments(size):
    side = max(int(800 * size), 8)
    return np.linspace(-2.1, 0.7, side), np.linspace(-1.3, 1.3, side), max(int(100 * size), 5)


def draw(axes, arguments, result):
    x, y, _ = arguments
    axes.imshow(np.sqrt(result), extent=(x[0], x[-1], y[0], y[-1]), cmap="magma")


if __name__ == "__main__":
    showing.main(__doc__, mandelbrot, make_arguments, draw)
