"""How many populations fill a device, and how much memory they take."""

from typing import NamedTuple

import jax

from gpsajax.errors import OptionError
from gpsajax.evaluate.machine import row_width
from gpsajax.evaluate.tuned.host import FAR_BYTES
from gpsajax.evaluate.windows import Windows
from gpsajax.evolve.evolution import Evolution
from gpsajax.learn.learners import Annealing
from gpsajax.runtime.sites import Site

_NODE_BYTES, _PROCESS_BYTES = 21, 1 << 30
# What a step takes for each slot of a population's tensors, and for each child's candidate terms.
# These lie a little above what XLA plans; `python -m benchmarks.gpu --dry` shows both.
_ANNEALING, _FITTING_ON_A_GPU, _FITTING_ON_A_CPU = (380, 0), (110, 30_000), (350, 75_000)


class Layout(NamedTuple):
    """Of one device."""

    width: int  # Populations in one cohort.
    side_by_side: int  # Cohorts that step at once.
    needed: int  # Bytes, at most.


def islands_to_fill(site: Site, evolution: Evolution, windows: Windows) -> int:
    """For each device, within half of its memory. `windows` has a row for each niche."""
    islands = max(site.children // (len(windows.lengths) * _children(evolution)), 1)
    while islands > 1 and _layout(site, evolution, windows, islands).needed > site.room / 2:
        islands = islands * 3 // 4
    return islands


def lay_out(site: Site, evolution: Evolution, windows: Windows, islands: int) -> Layout:
    """For so many islands on a device. Refuses before anything is made."""
    layout = _layout(site, evolution, windows, islands)
    if layout.needed > site.room:
        raise OptionError(
            f"This search needs about {layout.needed / 2**30:.1f} GiB, and the device has "
            f"{site.room / 2**30:.1f}. Lower --population, --islands or --max-nodes."
        )
    return layout


def _children(evolution: Evolution) -> int:
    return evolution.replacement.counts(evolution.population)[1]


def _layout(site: Site, evolution: Evolution, windows: Windows, islands: int) -> Layout:
    niches = len(windows.lengths)
    populations = islands * niches
    # Cohorts of one size share their program. Twice a device's fill still does no harm.
    most = max(2 * site.children // _children(evolution), 1)
    width = max(n for n in range(1, min(most, populations) + 1) if populations % n == 0)

    front = _NODE_BYTES * evolution.max_nodes**2
    settings = sum(getattr(leaf, "nbytes", 8) for leaf in jax.tree.leaves(evolution))
    data = sum(leaf.nbytes for leaf in windows) // niches
    trees = _NODE_BYTES * evolution.population * evolution.max_nodes
    resting = populations * (trees + front + settings + data)
    resting += FAR_BYTES if site.children else _PROCESS_BYTES
    # A step lays the data out anew for each of its kernels, and merges two fronts into a third.
    rows = 8 * windows.weights[0].size * row_width(evolution.vocabulary)
    working = width * (_breeding_bytes(site, evolution) + 2 * rows + 3 * front)
    # On a CPU, one niche's serial parts overlap another's evaluation, if there is room for that.
    side_by_side = 1 if site.children else niches
    while side_by_side > 1 and resting + side_by_side * working > site.room / 2:
        side_by_side -= 1
    return Layout(width, side_by_side, resting + side_by_side * working)


def _breeding_bytes(site: Site, evolution: Evolution) -> int:
    costs = _FITTING_ON_A_GPU if site.children else _FITTING_ON_A_CPU
    slot, child = _ANNEALING if isinstance(evolution.learner, Annealing) else costs
    return slot * evolution.population * evolution.max_nodes + child * _children(evolution)
