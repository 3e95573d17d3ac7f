"""X as operations on blocks of rows. Nothing here sees a loss."""
