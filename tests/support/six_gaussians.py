"""Six separated Gaussians in the plane, of different sizes and slants."""

import numpy as np

CENTRES = np.array([[0, 0], [11, 1], [22, -1], [1, 11], [12, 12], [23, 10]], dtype=float)
# A row is its centre plus standard noise times one of these.
SHAPES = np.array(
    [
        [[1.0, 0.0], [0.0, 1.0]],
        [[1.3, 0.0], [0.0, 0.6]],
        [[0.9, 0.6], [0.0, 0.7]],
        [[0.6, 0.0], [0.0, 1.3]],
        [[1.0, -0.6], [0.0, 0.7]],
        [[0.7, 0.0], [0.0, 0.7]],
    ]
)


def six_gaussians(seed, each=200):
    """Shuffled rows, and the Gaussian that each came from."""
    rng = np.random.default_rng(seed)
    sources = rng.permutation(np.repeat(np.arange(6), each))
    noise = rng.standard_normal((len(sources), 2))
    return CENTRES[sources] + np.einsum("nd,nde->ne", noise, SHAPES[sources]), sources
