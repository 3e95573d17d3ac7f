"""Figures, drawn from plain numbers. Matplotlib is an extra, and loads only when one is drawn."""
