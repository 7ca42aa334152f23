"""`python -m gpsajax`."""

from gpsajax.cli.main import main

main()
