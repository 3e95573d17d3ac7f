"""`fit`: from a user's arrays, through the choice of solver, to a model."""
