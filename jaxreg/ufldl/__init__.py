"""The exercises of Stanford's UFLDL tutorial, and their data."""
