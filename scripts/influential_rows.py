"""The training rows that most harm a validation loss, from one gradient by the rows' weights.

python scripts/influential_rows.py
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxreg

ROWS, FLIPPED = 500, 15


def draw(rng: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray]:
    X = rng.standard_normal((rows, 5))
    return X, X @ [6, -5, 4, 0, 3] + rng.logistic(size=rows) > 0


def main() -> np.ndarray:
    rng = np.random.default_rng(0)
    (X, y), (X_held, y_held) = draw(rng, ROWS), draw(rng, 1000)
    y[:FLIPPED] = ~y[:FLIPPED]  # the mistakes to be found

    def held_out_loss(weights: jax.Array) -> jax.Array:
        solution = jaxreg.solve(X, y, "logistic", l2=1e-3, weights=weights)
        return optax.sigmoid_binary_cross_entropy(solution.predictor(X_held), y_held).mean()

    # Leaving a row out takes its weight from 1 to 0, which lowers the loss by about this much.
    harm = np.asarray(jax.jit(jax.grad(held_out_loss))(jnp.ones(ROWS)))
    worst = np.argsort(-harm)[:10]
    for row in worst.tolist():
        print(f"row {row:3}: {harm[row]:.5f}{'  (its label was flipped)' * (row < FLIPPED)}")
    return worst


if __name__ == "__main__":
    main()
