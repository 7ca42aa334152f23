"""Speed and accuracy, measured. Run each module with `python -m benchmarks.NAME`."""
