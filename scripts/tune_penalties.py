"""A ridge penalty for each column, tuned by the gradient of a validation loss.

python scripts/tune_penalties.py
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxreg

COLUMNS, USEFUL = 30, 5


def draw(rng: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray]:
    X = rng.standard_normal((rows, COLUMNS))
    return X, X[:, :USEFUL].sum(axis=1) + rng.logistic(size=rows) > 0


def held_out_loss(log_l2: jax.Array, train: tuple, held_out: tuple) -> jax.Array:
    solution = jaxreg.solve(*train, "logistic", l2=jnp.exp(log_l2))
    return optax.sigmoid_binary_cross_entropy(solution.predictor(held_out[0]), held_out[1]).mean()


def main() -> tuple[np.ndarray, float, float]:
    rng = np.random.default_rng(0)
    train, validation, test = (draw(rng, rows) for rows in (150, 1000, 1000))
    loss_and_slope, adam = jax.jit(jax.value_and_grad(held_out_loss)), optax.adam(0.2)

    log_l2 = jnp.log(np.full(COLUMNS, 0.01, np.float32))
    state, before = adam.init(log_l2), float(loss_and_slope(log_l2, train, test)[0])
    for _ in range(60):
        change, state = adam.update(loss_and_slope(log_l2, train, validation)[1], state)
        log_l2 = log_l2 + change

    l2, after = np.exp(log_l2), float(loss_and_slope(log_l2, train, test)[0])
    print(f"test loss: {before:.3f} with one penalty, {after:.3f} with one for each column")
    print(f"median l2: {np.median(l2[:USEFUL]):.3g} on useful columns, {np.median(l2[USEFUL:]):.3g} on the rest")
    return l2, before, after


if __name__ == "__main__":
    main()
