"""What a formula is. Only `tensors` and `splice` import JAX."""
