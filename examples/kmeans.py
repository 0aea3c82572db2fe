"""Lloyd's algorithm for k-means."""

import numpy as np
import showing


def kmeans(points, centres, iterations=10):
    for _ in range(iterations):
        distances = np.linalg.norm(points[:, None, :] - centres[None, :, :], axis=2)
        labels = distances.argmin(axis=1)
        centres = np.array([points[labels == j].mean(axis=0) for j in range(len(centres))])
    return centres, labels


def make_arguments(size):
    rng = np.random.default_rng(0)
    count = max(int(300_000 * size), 200)
    points = rng.uniform(-10, 10, (6, 2))[np.arange(count) % 6] + rng.standard_normal((count, 2))
    return points, points[:6].copy()


def draw(axes, arguments, result):
    centres, labels = result
    axes.scatter(*arguments[0][:20_000].T, c=labels[:20_000], s=1, cmap="tab10")
    axes.scatter(*centres.T, c="black", marker="x")


if __name__ == "__main__":
    showing.main(__doc__, kmeans, make_arguments, draw)
