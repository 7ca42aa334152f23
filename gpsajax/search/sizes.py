"""How many populations fill a device, and how much memory they take."""

from typing import NamedTuple

import jax

from gpsajax.errors import OptionError
from gpsajax.evaluate.tuned.host import FAR_BYTES
from gpsajax.evaluate.windows import Windows
from gpsajax.evolve.evolution import Evolution
from gpsajax.search.sites import Site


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
    # On a CPU, one niche's serial parts overlap another's evaluation.
    side_by_side = 1 if site.children else niches

    slots, nodes = evolution.population * evolution.max_nodes, evolution.max_nodes
    data = sum(leaf.nbytes for leaf in windows) // niches
    rows = 8 * windows.weights[0].size * (3 + windows.targets.shape[-1] + windows.inputs.shape[-1])
    stock = sum(getattr(leaf, "nbytes", 8) for leaf in jax.tree.leaves(evolution))
    resting = data + stock + _NODE_BYTES * (slots + nodes * nodes)
    working = (
        2 * rows + _NODE_BYTES * 3 * nodes * nodes + _working_bytes(evolution, windows) * slots
    )
    far = FAR_BYTES * bool(site.children)
    return Layout(width, side_by_side, populations * resting + side_by_side * width * working + far)


_NODE_BYTES = 21


def _working_bytes(evolution: Evolution, windows: Windows) -> int:
    return 600
