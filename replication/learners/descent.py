"""Training the networks of all folds side by side, by Adam (Kingma and Ba 2015), in single precision.

The constants did best on simulated smooth, index, dense and proportional effects. Halving or doubling any
one of them changes the error by a few percent.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from replication.arrays import Floats, Mask

Singles = NDArray[np.float32]
_HIDDEN_UNITS = (32, 12)
_BATCH_ROWS, _RATE, _FIRST_SCALE, _LAST_SCALE = 128, 0.01, 0.2, 0.1
_FEWEST_STEPS, _MOST_STEPS, _STEPS_A_ROW = 300, 2_000, 0.8
_RIDGE, _LASSO = 0.8, 7.0
"""On each weight, and on the length of each input's weights. Both count against the error variance."""
_FREE_STEPS = 60
"""Over which the penalties come in. A network that is penalised from the start never finds an even function."""
_AVERAGING, _CHECK_EVERY, _PATIENCE, _MOST_CHECKED_ROWS = 0.03, 25, 6, 4_000
INVERSE_LINKS: dict[str, Any] = {
    "identity": np.asarray,
    "logit": special.expit,
    "log": lambda index: np.exp(np.minimum(index, 5)),  # the outcome has a mean of one
}


class Examples(NamedTuple):
    x: Floats
    """Rows by inputs, the last of which is one."""
    y: Floats
    heads: Floats
    """A prediction is the sum of the outputs times these."""
    weight: Floats
    learning: Mask
    """Networks by rows."""
    link: str = "identity"
    """A key of `INVERSE_LINKS`."""


def train(examples: Examples, generator: np.random.Generator) -> list[list[Floats]]:
    """Each network's layers, for the activation u + √(u² + 1).

    All stop together, where the pooled held-out loss of their running means is least. That is one number, so it says
    next to nothing about any one row.
    """
    x, y, heads, weight, learning = (np.asarray(part, np.float32) for part in examples[:-1])
    mean = INVERSE_LINKS[examples.link]
    sizes = [x.shape[1] - 1, *_HIDDEN_UNITS, len(heads)]
    shapes = [(len(learning), outputs, inputs + 1) for inputs, outputs in pairwise(sizes)]
    flat = np.zeros((6, sum(np.prod(shapes, axis=1))), np.float32)
    parameters, gradient, penalty, average, momentum, energy = flat
    layers, gradients, penalties, averages = (_as_layers(vector, shapes) for vector in flat[:4])
    _initialise(layers, penalties, generator)
    level = float(np.average(y, weights=weight))
    layers[-1][:, 0, -1] += special.logit(level) if examples.link == "logit" else 0.0
    dispersion = level * (1 - level) if examples.link == "logit" else 1.0

    shares, checked = learning * weight, generator.permutation(len(y))[:_MOST_CHECKED_ROWS]
    information, judges = (
        np.mean(shares.sum(axis=1) ** 2 / (shares**2).sum(axis=1)),
        (weight - shares)[:, checked],
    )
    shares /= shares.mean(axis=1, keepdims=True) * min(_BATCH_ROWS, len(y))
    best, least, waited = average, np.inf, 0
    steps = int(np.clip(_STEPS_A_ROW * len(y), _FEWEST_STEPS, _MOST_STEPS))
    for step, rows in enumerate(_batches(len(y), steps, generator), start=1):
        _backpropagate(layers, mean, x[rows], y[rows], heads[:, rows], shares[:, rows], gradients)
        lengths = np.sqrt(np.einsum("nhi,nhi->ni", layers[0], layers[0]) + 1e-4)
        penalties[0][:, :, :-1] = _RIDGE + _LASSO / lengths[:, None, :-1]
        gradient += (
            np.float32(min(least / dispersion, 1) / information * min(step / _FREE_STEPS, 1) ** 2)
            * penalty
            * parameters
        )
        momentum += 0.1 * (gradient - momentum)
        energy += 0.01 * (gradient * gradient - energy)
        parameters -= (
            np.float32(_RATE * np.sqrt(1 - 0.99**step) / (1 - 0.9**step))
            * momentum
            / (np.sqrt(energy) + 1e-7)
        )
        average += np.float32(max(_AVERAGING, 5 / (step + 4))) * (parameters - average)
        if step % _CHECK_EVERY == 0 and step > 1.5 * _FREE_STEPS:
            errors = mean((_forward(averages, x[checked])[0] * heads[:, checked]).sum(axis=1)) - y[checked]
            loss, waited = float((judges * errors**2).sum() / (judges.sum() or 1)), waited + 1
            if loss < least:
                best, least, waited = average.copy(), loss, 0
            if waited >= _PATIENCE and step >= _FEWEST_STEPS:
                break
    trained = _as_layers(best.astype(np.float64), shapes)
    for layer in trained[1:]:  # from the centred activation
        layer[:, :, :-1] /= 2
        layer[:, :, -1] -= layer[:, :, :-1].sum(axis=2)
    return [[*own] for own in zip(*trained, strict=True)]


def _as_layers(vector: NDArray[Any], shapes: list[tuple[int, int, int]]) -> list[NDArray[Any]]:
    """Views, each of networks by outputs by inputs."""
    parts = np.split(vector, np.prod(shapes, axis=1).cumsum()[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def _initialise(layers: list[Singles], penalties: list[Singles], generator: np.random.Generator) -> None:
    for layer, penalty in zip(layers, penalties, strict=True):
        layer[:] = generator.normal(size=layer.shape) / np.sqrt(layer.shape[2])
        layer[:, :, -1] = generator.normal(size=layer.shape[:2]) / 2
        penalty[:, :, :-1] = _RIDGE
    layers[0][:, :, :-1] *= _FIRST_SCALE
    layers[-1] *= _LAST_SCALE


def _batches(rows: int, steps: int, generator: np.random.Generator) -> NDArray[np.intp]:
    size = min(_BATCH_ROWS, rows)
    passes = [generator.permutation(rows) for _ in range(-(-steps * size // rows))]
    return np.concatenate(passes)[: steps * size].reshape(steps, size)


def _forward(layers: list[Singles], x: Singles) -> tuple[Singles, list[Singles], list[Singles]]:
    """The outputs, and each hidden layer's values and slopes. The activation is ½(u + √(u² + 1) − 1)."""
    sums, values, slopes = (
        (layers[0].reshape(-1, x.shape[1]) @ x.T).reshape(*layers[0].shape[:2], len(x)),
        [],
        [],
    )
    for layer in layers[1:]:
        root, hidden = np.sqrt(sums * sums + 1), np.ones((len(layer), layer.shape[2], len(x)), np.float32)
        sums += root
        sums *= 0.5
        np.subtract(sums, 0.5, out=hidden[:, :-1])
        values.append(hidden)
        slopes.append(np.divide(sums, root, out=root))
        sums = layer @ hidden
    return sums, values, slopes


def _backpropagate(
    layers: list[Singles],
    mean: Any,
    x: Singles,
    y: Singles,
    heads: Singles,
    shares: Singles,
    gradients: list[Singles],
) -> None:
    """Fill in the gradients of the deviance, which have this one form under every canonical link."""
    outputs, values, slopes = _forward(layers, x)
    errors = ((mean((outputs * heads).sum(axis=1)) - y) * shares)[:, None] * heads
    for depth in range(len(layers) - 1, 0, -1):
        np.matmul(errors, values[depth - 1].transpose(0, 2, 1), out=gradients[depth])
        errors = layers[depth][:, :, :-1].transpose(0, 2, 1) @ errors
        errors *= slopes[depth - 1]
    np.matmul(errors.reshape(-1, len(x)), x, out=gradients[0].reshape(-1, x.shape[1]))
