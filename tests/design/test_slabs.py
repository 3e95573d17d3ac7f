"""Whatever an array's layout, a pass counts each row once."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxreg.design import dense, small
from jaxreg.design.build import build


def sums(block, theta):
    z = block.with_offset(block.times(theta))
    return jnp.sum(block.weights * block.y * z[0]), block.pull_back(block.weights[None] * block.y)


def marks(block, theta):
    return (block.weights * block.y)[None], block.weights[None]


@pytest.mark.parametrize("small_cells", [0, small.CELLS])
@given(m=st.integers(1, 3000), lead=st.integers(0, 9), order=st.sampled_from("CF"), copied=st.booleans())
def test_a_pass_equals_numpy(small_cells, m, lead, order, copied):
    rng = np.random.default_rng(m)
    X = rng.standard_normal(lead + 3 * m)[lead:].reshape(m, 3, order=order)
    y, weights, offset, theta = rng.random(m), rng.random(m), rng.random((m, 1)), rng.random((1, 4))
    with pytest.MonkeyPatch.context() as patch, jax.enable_x64(True):
        patch.setattr(dense, "SLAB_BYTES", 2**14)
        patch.setattr(small, "CELLS", small_cells)
        patch.setattr(dense, "BLOCK_BYTES", 2**11)
        design = build(X, y, weights, offset, 1, intercept=True)
        A = np.column_stack([X - design.columns.shift, np.ones(m)]) * design.columns.gain
        design = design.copied(np.float64) if copied else design
        value, pulled = design.sum(sums, (), theta)
        (everyone,) = design.values(marks, (), theta)
    share = weights * y / weights.sum()
    assert value == pytest.approx(share @ (A @ theta[0] + offset[:, 0]), abs=1e-13)
    np.testing.assert_allclose(pulled[0], share @ A, atol=1e-13)
    np.testing.assert_allclose(everyone, share)


def test_a_sample_estimates_the_sum(monkeypatch):
    sizes, take = [], dense.Dense.take
    monkeypatch.setattr(dense.Dense, "take", lambda design, rows: sizes.append(len(rows)) or take(design, rows))
    rng = np.random.default_rng(0)
    X, y, weights = rng.standard_normal((200_000, 2)), rng.random(200_000), rng.lognormal(0, 2, 200_000)
    with jax.enable_x64(True):
        moments = build(X, y, weights, None, 1, True).sampled(False, [4000], marks, (), np.zeros((1, 3)))(0)
    assert moments.gram[-1, -1] == pytest.approx(np.average(y, weights=weights), rel=0.04)
    assert sizes == [pytest.approx(4000, rel=0.1)]
