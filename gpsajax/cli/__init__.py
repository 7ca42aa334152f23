"""The command line. Commands import what they need when they run, so that each starts at once."""

import time

STARTED = time.monotonic()  # `--seconds` covers the whole command.
