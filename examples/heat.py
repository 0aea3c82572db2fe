"""The heat equation on a square plate, updated in place."""

import numpy as np
import showing


def diffuse(u, steps, alpha=0.2):
    for _ in range(steps):
        u[1:-1, 1:-1] += alpha * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
        u[0, :] = 1.0
        u[:, -1] = u[:, -2]


def make_arguments(size):
    side = max(int(400 * size), 8)
    plate = np.zeros((side, side))
    plate[side // 3 : side // 2, side // 3 : side // 2] = 2.0
    return plate, max(int(1000 * size), 3)


def draw(axes, arguments, result):
    axes.figure.colorbar(axes.imshow(arguments[0], cmap="inferno"), label="temperature")
    axes.set_title(f"After {arguments[1]} steps")


if __name__ == "__main__":
    showing.main(__doc__, diffuse, make_arguments, draw)
