"""The scikit-learn face of the search."""
