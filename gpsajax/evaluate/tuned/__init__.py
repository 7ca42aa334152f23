"""The `cpu` and `cuda` back ends: one interpreter, and a host that compiles and runs it for each."""
