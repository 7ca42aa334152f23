"""Trees by their definition, in float64, sharing no code with the package."""

import numpy as np

from gpsajax.trees.formula import Node

CONSTANTS = [-1, 0.1, 0.2, 0.5, 2, 5, 10]
PLAIN = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "min": np.minimum,
    "max": np.maximum, "*2": lambda a: 2 * a, "/2": lambda a: a / 2, "+1": lambda a: a + 1,
    "-1": lambda a: a - 1, "tanh": np.tanh, "sin": np.sin, "cos": np.cos, "exp": np.exp,
    "log": np.log, "sqrt": np.sqrt, "abs": np.abs, "square": np.square, "sign": np.sign,
}  # fmt: skip
BINARY = ("+", "-", "*", "/", "min", "max")
COEFFICIENTS = {"lowpass": 1, "biquad": 4}
LEAVES = ("1", "c", "x", "y", "stk", "k")
FUNCTIONS = (*PLAIN, "nl", "Z", "psh", "decide", "lowpass", "biquad")


def arity(kind):
    return 0 if kind in LEAVES else 2 if kind in BINARY else 1 + COEFFICIENTS.get(kind, 0)


def subtree_end(nodes, at):
    end = at + 1
    for _ in range(arity(nodes[at].kind)):
        end = subtree_end(nodes, end)
    return end


def simulate(nodes, inputs, targets, warmup=0, constants=CONSTANTS, jitter=None):
    """Outputs `[T, outputs]`. `jitter` perturbs each node's value, to expose sensitive trees."""
    outputs, fed = np.zeros(targets.shape), np.zeros(targets.shape)
    stack, histories = [], {}

    def value(at, t, old_stack):
        node, children, child = nodes[at], [], at + 1
        for _ in range(arity(node.kind)):
            children.append(value(child, t, old_stack))
            child = subtree_end(nodes, child)
        kind, n = node.kind, node.n
        # Each entry is (argument, result), and the past is zero.
        past = histories.setdefault(at, [(0.0, 0.0)] * 2)
        if kind in PLAIN:
            result = PLAIN[kind](*children)
        elif kind in ("1", "k", "c"):
            result = constants[n] if kind == "c" else 1.0
        elif kind in ("x", "y"):
            result = (inputs if kind == "x" else fed)[t - n, node.column] if t >= n else 0.0
        elif kind == "stk":
            result = old_stack[-1 - n] if n < len(old_stack) else 0.0
        elif kind == "nl":
            result = np.tanh((n + 1) * children[0] / 2)
        elif kind == "psh":
            result = children[0]
            stack.append(result)
        elif kind == "Z":
            result = past[-1][0]
        elif kind == "decide":
            levels, a = np.arange(n - 1, -n, -2), np.clip(children[0], -99, 99)
            result = np.nan if np.isnan(a) else levels[np.argmin(np.abs(levels - a))]
        elif kind == "lowpass":
            result = past[-1][1] + children[0] * (children[1] - past[-1][1])
        else:
            b1, b2, a1, a2, a = children
            result = a + b1 * past[-1][0] + b2 * past[-2][0] - a1 * past[-1][1] - a2 * past[-2][1]
        past.append((children[-1] if children else 0.0, result))
        return np.float64(result) * node.gain * (jitter() if jitter else 1)

    with np.errstate(all="ignore"):
        for t in range(len(targets)):
            old_stack, root = list(stack), 0
            for output in range(targets.shape[1]):
                outputs[t, output], root = value(root, t, old_stack), subtree_end(nodes, root)
            fed[t] = targets[t] if t < warmup else outputs[t]
    return outputs


def random_tree(rng, size, vocabulary):
    """Exactly `size` nodes if the functions allow it, with gains that float32 holds exactly."""

    def node(kind, index=0, column=0):
        return Node(kind, float(np.float32(rng.uniform(-1.2, 1.2))), int(index), int(column))

    fitting = [kind for kind in vocabulary.functions if arity(kind) < size]
    if not fitting:
        leaves = [node("1")]
        if vocabulary.constants:
            leaves.append(node("c", rng.integers(vocabulary.constants)))
        if vocabulary.inputs:
            lag = rng.integers(vocabulary.input_lags + 1)
            leaves += [node("x", lag, rng.integers(vocabulary.inputs))] * 4
        if vocabulary.output_lags:
            lag = 1 + rng.integers(vocabulary.output_lags)
            leaves += [node("y", lag, rng.integers(vocabulary.outputs))] * 2
        if vocabulary.stack_entries:
            leaves += [node("stk", rng.integers(vocabulary.stack_entries))] * 2
        return (leaves[rng.integers(len(leaves))],)
    weights = np.array([{"+": 8, "-": 4, "*": 4, "psh": 5}.get(kind, 1.0) for kind in fitting])
    kind = fitting[rng.choice(len(fitting), p=weights / weights.sum())]
    head = [node(kind, {"nl": rng.integers(10), "decide": rng.integers(2, 6)}.get(kind, 0))]
    head += [node("k") for _ in range(COEFFICIENTS.get(kind, 0))]
    left = int(rng.integers(1, size - 1)) if kind in BINARY else size - len(head)
    right = random_tree(rng, size - 1 - left, vocabulary) if kind in BINARY else ()
    return (*head, *random_tree(rng, left, vocabulary), *right)


def random_formula(rng, most, vocabulary):
    sizes = rng.integers(1, most // vocabulary.outputs + 1, vocabulary.outputs)
    return tuple(node for size in sizes for node in random_tree(rng, int(size), vocabulary))


def assert_valid(trees, vocabulary):
    """`[P, L]` tensors hold whole trees of the vocabulary, with true sizes and clean padding."""
    from gpsajax.trees.tensors import unpack

    fields = [np.asarray(field) for field in trees]
    for row, nodes in enumerate(unpack(trees)):
        vocabulary.check(nodes)
        sizes = [subtree_end(nodes, at) - at for at in range(len(nodes))]
        assert fields[3][row, : len(nodes)].tolist() == sizes
        assert not any(field[row, len(nodes) :].any() for field in fields)
