"""A learning scheme of one's own, compared with Lamarckian learning over 50 batched runs."""

import jax
import jax.numpy as jnp
import numpy as np
from scipy.stats import mannwhitneyu

import gpsajax as gp
from examples.arguments import folder_and_haste

RUNS = 50


@gp.pytree
class PartlyInherited:
    """Everyone is judged on what it learns, but keeps those gains only with the chance `share`.

    A share of 1 is Lamarck's scheme, and 0 is Baldwin's. It is traced, so all compile as one.
    """

    learner: gp.Annealing
    share: float

    def __call__(self, key: jax.Array, lesson: gp.Lesson) -> gp.Learned:
        """Learn, and then forget."""
        learning_key, luck_key = jax.random.split(key)
        learned = self.learner(learning_key, lesson)
        keeps = jax.random.bernoulli(luck_key, self.share, (len(learned.gains), 1))
        return learned._replace(gains=jnp.where(keeps, learned.gains, lesson.trees.gains))


def main() -> None:
    """Every run has the same budget of node evaluations, and the same channel to equalise."""
    folder, is_quick = folder_and_haste(__doc__)
    received, sent = gp.Channel((1.0, 0.9, -0.4)).transmit(200, 14, np.random.default_rng(0))
    windows, budget = gp.make_windows(received, sent), gp.Count.of(10**6 if is_quick else 10**8)
    vocabulary = gp.Vocabulary(("+", "*", "tanh"), input_lags=3, output_lags=3)

    def best_loss(key: jax.Array, share: float) -> jax.Array:
        learner = PartlyInherited(gp.Annealing(gp.fast_schedule(30)), share)
        evolution, (first_key, key) = gp.Evolution(vocabulary, learner, 50), jax.random.split(key)
        state = evolution.run(key, evolution.init(first_key, windows), windows, evaluations=budget)
        return state.front.losses.min()

    runs, keys = gp.spread(best_loss, (0, None)), jax.random.split(jax.random.key(0), (3, RUNS))
    losses = {
        share: np.asarray(runs(own, share))
        for share, own in zip((1.0, 0.5, 0.0), keys, strict=True)
    }
    for share, own in losses.items():
        p = mannwhitneyu(own, losses[1.0]).pvalue
        print(f"Share {share}: median loss {np.median(own):.3g}, p against Lamarck {p:.2g}")
    table, header = np.column_stack(list(losses.values())), ",".join(map(str, losses))
    np.savetxt(folder / "schemes.csv", table, delimiter=",", header=header, comments="")


if __name__ == "__main__":
    main()
