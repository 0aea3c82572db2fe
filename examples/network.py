"""A small neural network that learns to tell three spirals apart, by gradient descent."""

import numpy as np
import showing


class Network:
    def __init__(self, rng, hidden=64):
        self.w1, self.b1 = rng.standard_normal((2, hidden)), np.zeros(hidden)
        self.w2, self.b2 = rng.standard_normal((hidden, 3)) / np.sqrt(hidden), np.zeros(3)

    def forward(self, x):
        hidden = np.tanh(x @ self.w1 + self.b1)
        scores = hidden @ self.w2 + self.b2
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        return hidden, weights / weights.sum(axis=1, keepdims=True)

    def train(self, x, labels, steps, rate=1.0):
        losses = []
        for _ in range(steps):
            hidden, error = self.forward(x)
            losses.append(-np.mean(np.log(error[np.arange(len(x)), labels])))
            error[np.arange(len(x)), labels] -= 1
            error /= len(x)
            back = (error @ self.w2.T) * (1 - hidden**2)
            self.w2 -= rate * (hidden.T @ error)
            self.b2 -= rate * error.sum(axis=0)
            self.w1 -= rate * (x.T @ back)
            self.b1 -= rate * back.sum(axis=0)
        return np.array(losses)


def make_arguments(size):
    rng = np.random.default_rng(0)
    count = max(int(30_000 * size), 60)
    labels, radius = np.arange(count) % 3, rng.uniform(0, 2, count)
    angle = labels * 2.1 + radius * 1.5 + rng.normal(0, 0.2, count)
    x = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    return Network(rng), x, labels, max(int(50 * size), 3), 0.3


def draw(axes, arguments, result):
    network, x, labels = arguments[:3]
    grid = np.stack(np.meshgrid(*[np.linspace(-2.2, 2.2, 200)] * 2), axis=-1)
    guesses = network.forward(grid.reshape(-1, 2))[1].argmax(axis=1).reshape(200, 200)
    axes.imshow(guesses, extent=(-2.2, 2.2, -2.2, 2.2), origin="lower", alpha=0.3)
    axes.scatter(*x[:3000].T, c=labels[:3000], s=2)
    axes.set_title(f"The loss fell from {result[0]:.2f} to {result[-1]:.2f}")


if __name__ == "__main__":
    showing.main(__doc__, Network.train, make_arguments, draw)
