"""What the hardware gives: kernels against its ceilings, and whole fits against peers. Every answer is checked."""

FORMAT = 1  # of saved results
ON_DEVICE = ", data on device"  # ends the name of a solver whose X lay on the accelerator before the clock started
