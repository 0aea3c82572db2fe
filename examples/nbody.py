"""One leapfrog step of bodies under their own gravity."""

import dataclasses

import numpy as np
import showing

SOFTENING = 0.05


@dataclasses.dataclass
class Bodies:
    position: np.ndarray
    velocity: np.ndarray
    mass: np.ndarray
    time: float = 0.0

    def acceleration(self):
        offsets = self.position[np.newaxis, :, :] - self.position[:, np.newaxis, :]
        squared = np.sum(offsets**2, axis=-1) + SOFTENING**2
        pull = self.mass / (squared * np.sqrt(squared))
        return np.einsum("ij,ijk->ik", pull, offsets)

    def step(self, dt):
        self.position += 0.5 * dt * self.velocity
        self.velocity += dt * self.acceleration()
        self.position += 0.5 * dt * self.velocity
        self.time += dt


def make_arguments(size):
    rng = np.random.default_rng(0)
    count = max(int(2000 * size), 20)
    return Bodies(rng.standard_normal((count, 3)), np.zeros((count, 3)), np.full(count, 1 / count)), 0.1


def draw(axes, arguments, result):
    bodies = arguments[0]
    axes.quiver(*bodies.position[:, :2].T, *bodies.velocity[:, :2].T, np.linalg.norm(bodies.velocity, axis=1))
    axes.set_title("Velocities after one step from rest")


if __name__ == "__main__":
    showing.main(__doc__, Bodies.step, make_arguments, draw)
