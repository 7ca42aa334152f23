"""A whole run: from recordings to a model, within a budget. JAX loads when evolution starts."""
