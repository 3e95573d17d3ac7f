"""What the hardware gives: kernels against its ceilings, and whole fits against peers. Every answer is checked."""

FORMAT = 1  # of saved results
