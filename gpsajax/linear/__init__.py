"""Fits by linear least squares: the baselines, and most seeds."""
