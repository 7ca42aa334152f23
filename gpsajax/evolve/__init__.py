"""How structure is found. Operators work on one individual, and `vmap` batches them."""
