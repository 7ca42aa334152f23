"""Four whole jobs. Run one from the checkout with `python -m examples.NAME --out DIR`."""
