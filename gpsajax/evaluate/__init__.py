"""How a population is run: `lower` makes programs, and `losses` and `outputs` run them."""

BACKENDS = ("auto", "cuda", "cpu", "jax")
