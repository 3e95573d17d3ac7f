"""The gradient checker. It imports nothing that it might be asked to check."""
