"""How a population is run: `lower` makes programs, and `losses` and `outputs` run them."""
