"""Evolve small, readable formulas with delays and feedback from measured signals.

The public names are listed in `__init__.pyi`. Each loads when it is first used, so that importing
the package is quick and starts no JAX.
"""

import lazy_loader

from gpsajax.runtime import jax_settings

__version__ = "0.1.0"

jax_settings.settle()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
