"""Evolve a controller that swings a pendulum up with a weak motor, and holds it there."""

import jax
import jax.numpy as jnp
import numpy as np

import gpsajax as gp
from examples.arguments import folder_and_haste

SIGNALS, STEP, MOST_TORQUE = ["sine", "cosine", "speed"], 0.05, 2.0
VOCABULARY = gp.Vocabulary(("+", "*", "tanh"), inputs=len(SIGNALS))


def costs(tree: gp.Trees, angles: jax.Array) -> jax.Array:
    """One tree's mean distance from upright over 10 s, from each of the starting angles."""
    program = gp.lower(jax.tree.map(lambda field: field[None], tree), VOCABULARY)
    blank = gp.make_windows(np.zeros((len(angles), 1, 3)), np.zeros((len(angles), 1, 1)))

    def advance(state: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        angle, speed = state
        rows = jnp.stack([jnp.sin(angle), jnp.cos(angle), speed], axis=1)[:, None]
        torque = gp.outputs(program, tree.gains[None, :, None], blank._replace(inputs=rows)).ravel()
        speed += STEP * (15 * jnp.sin(angle) + 3 * jnp.clip(torque, -MOST_TORQUE, MOST_TORQUE))
        return jnp.stack([angle + STEP * speed, speed]), 1 - jnp.cos(angle)

    return jax.lax.scan(advance, jnp.stack([angles, 0 * angles]), length=200)[1].mean(axis=0)


def main() -> None:
    """Each starting angle is a case for lexicase selection. The test starts from other angles."""
    _, is_quick = folder_and_haste(__doc__)
    replacement = gp.SteadyState(200, newcomers_win=True)
    evolution = gp.Evolution(
        VOCABULARY, max_nodes=15, selection=gp.Lexicase(), replacement=replacement, parsimony=0.005
    )
    all_costs, state = jax.jit(jax.vmap(costs, (0, None))), None
    for key in jax.random.split(jax.random.key(0), 30 if is_quick else 150):
        trees = evolution.ask(key, state)
        state = evolution.tell(state, trees, all_costs(trees, jnp.linspace(-3.1, 2.9, 16)))

    assert state
    trees, angles = state.population.trees, jnp.linspace(-3.0, 3.1, 16)
    print(
        "torque =",
        *gp.to_infix(gp.simplify(gp.unpack(trees)[0]), SIGNALS, digits=3, has_time=False),
    )
    print("Cost:", all_costs(trees, angles)[0].mean())
    print("With no torque:", all_costs(trees._replace(gains=0 * trees.gains), angles)[0].mean())


if __name__ == "__main__":
    main()
