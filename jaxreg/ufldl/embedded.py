"""The data that come with the package. `data/README.md` gives their credits."""

from importlib.resources import files

import numpy as np
from jaxtyping import Float

from jaxreg.ufldl.mnist import Digits

DATA = files("jaxreg.ufldl") / "data"


def housing() -> Float[np.ndarray, "506 14"]:
    """Thirteen measurements of each district, and then its median price in thousands of dollars."""
    with (DATA / "housing.csv").open("rb") as file:
        return np.loadtxt(file, delimiter=",", skiprows=1)


def digits() -> Digits:
    """A sample of MNIST: 2,800 images to train and 600 to test."""
    with (DATA / "mnist_sample.npz").open("rb") as file, np.load(file) as arrays:
        return Digits(**arrays)
