"""A network whose last layer is not trained but solved: optax trains only the features that it is solved on.

python scripts/solved_head.py
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxreg

HIDDEN = 8


def draw(rng: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """A disc inside a ring, beside columns of noise. No line tells the classes apart."""
    X = rng.standard_normal((rows, 6))
    return X, np.hypot(X[:, 0], X[:, 1]) > 1.2


def loss_and_accuracy(layer: dict, fitted: tuple, judged: tuple) -> tuple[jax.Array, jax.Array]:
    """The head is solved on some rows, and judged on others."""
    features, other_features = (jnp.tanh(X @ layer["W"] + layer["b"]) for X, _ in (fitted, judged))
    z = jaxreg.solve(features, fitted[1], "logistic", l2=1e-3).predictor(other_features)
    return optax.sigmoid_binary_cross_entropy(z, judged[1]).mean(), jnp.mean((z > 0) == judged[1])


def main() -> tuple[float, float]:
    rng, adam = np.random.default_rng(0), optax.adam(0.05)
    layer = jax.device_put({"W": rng.normal(0, 0.4, (6, HIDDEN)), "b": rng.normal(0, 0.4, HIDDEN)})

    @jax.jit
    def step(layer: dict, state: optax.OptState, fitted: tuple, judged: tuple) -> tuple:
        grad, accuracy = jax.grad(loss_and_accuracy, has_aux=True)(layer, fitted, judged)
        change, state = adam.update(grad, state)
        return optax.apply_updates(layer, change), state, accuracy

    state, accuracies = adam.init(layer), []
    for _ in range(150):
        layer, state, accuracy = step(layer, state, draw(rng, 256), draw(rng, 256))
        accuracies.append(float(accuracy))

    print(f"accuracy on new rows: {accuracies[0]:.0%} at first, {accuracies[-1]:.0%} after training")
    return accuracies[0], accuracies[-1]


if __name__ == "__main__":
    main()
