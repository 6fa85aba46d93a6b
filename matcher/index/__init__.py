"""Who accepts whom, for many tickets at once: NumPy columns in, bitsets out."""
