"""Data: tables, channels, scaling, windows, metrics and baselines. Only `cutting` needs JAX."""
