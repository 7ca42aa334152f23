"""The `cpu` and `cuda` back ends: one interpreter, and a host for each to compile and run it."""
