"""A fit as a pure JAX function. Everything here can be traced."""
