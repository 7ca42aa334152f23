"""The studies that the two papers leave undone. Each module has `study(script)`."""
