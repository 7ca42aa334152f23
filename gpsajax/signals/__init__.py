"""Data: tables, channels, scaling, windows, metrics and linear baselines. Only `cutting` needs JAX."""
