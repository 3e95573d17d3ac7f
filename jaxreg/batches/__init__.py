"""Many fits at once: separate problems, runs of penalties, folds and resamples."""
