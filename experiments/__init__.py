"""The two papers, rerun, and the studies that they leave open. Run each with `python -m`."""
