"""How the search's own programs are compiled."""

from functools import partial

import jax

# On the CPU, XLA's older emitters take half the time, and these programs run as fast. Later
# releases of JAX no longer have them.
_OPTIONS = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}

jit = partial(jax.jit, compiler_options=_OPTIONS)
