"""A user's own function of any pytree, as a function of one flat vector. `minimize` and `check_grad` share it."""
