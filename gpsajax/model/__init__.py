"""A finished formula: predicting, scoring and the model file. Nothing here imports JAX."""
