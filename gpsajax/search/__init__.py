"""A whole run: from recordings to a model, within a budget. JAX loads only once evolution starts."""
