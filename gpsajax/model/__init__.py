"""A finished formula: predicting, scoring, exports, plots and the file. Using one loads no JAX."""
