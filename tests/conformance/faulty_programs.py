"""Run random programs that meet errors, catch them and go on, and compare the outcome with torch's.

"eager" and "autograd" are those of programs.py, with `try` blocks put between their steps. A block
has an op that fails, then more random steps, which torch never reaches, and then a read.
"training" trains a random network with a random optimiser, and skips its bad batches.
"""

import random
import re
import sys
import textwrap
import warnings

import compare
import numpy as np
import programs
from programs import Generator, Program

# Each gives one float64, and fails in torch at the call. `zero` is computed, so a lazy engine
# cannot know it there.
FAULTS = [
    "new(1, (4,), 'float64')[T.tensor([1, 4])].sum()",
    "new(1, (4,), 'float64')[zero + 4].sum()",
    "new(1, (4, 2), 'float64').index_select(0, zero - 1).sum()",
    "new(1, (4,), 'float64').gather(0, zero + 9).sum()",
    "new(1, (4,), 'float64').index_add(0, zero + 4, new(2, (1,), 'float64')).sum()",
    "T.nn.functional.embedding(zero + 7, new(1, (7, 3), 'float64')).sum()",
    "T.nn.functional.cross_entropy(new(1, (1, 3), 'float64'), zero + 3)",
    "T.nn.functional.binary_cross_entropy(zero.double() + 2, zero.double())",
    "(new(1, (1,), 'int64') // zero).double().sum()",
    "new(1, (1,), 'float64').repeat(1 << 45).cumsum(0)[-1]",
    "(zero.double().expand(1 << 23, 1) @ zero.double().expand(1, 1 << 23)).max()",
]
READS_A_MASK = re.compile(r"v\d+\[v\d+\]")


def doomed_steps(generator, steps):
    """Steps that would be sound after `steps`, and read no value."""
    generator.program = Program(steps)
    proposers = [generator.in_place, generator.assign] * 3 + [generator.view, generator.binary]
    proposers += [generator.update_leaf] * generator.autograd
    for _ in range(generator.random.randint(0, 6)):
        step = generator.random.choice(proposers)()
        if not step.may_raise and not READS_A_MASK.search(step.code):
            generator.program.add(step)
    return generator.program.steps[len(steps) :]


def ways_to_meet_the_error(generator, doomed):
    ways = [["bad.item()"], ["(bad * 2).tolist()"]]
    target, x = generator.writable()
    write = f"{target}.add_(bad)"
    trial = programs.Step(f"{target}.add_(1)", programs.Kind.EXACT, writes=target)
    if x.is_floating_point() and x.numel() and Program(generator.program.steps).add(trial):
        ways += [[write, f"{target}.tolist()"], [write, "zero.tolist()", "bad.item()"]]
    output, y = generator.pick(lambda y: y.requires_grad)
    # Updating a leaf ends a training step, which the next backward pass runs, as a read would.
    if y.requires_grad and y.numel() and not any("no_grad" in step.code for step in doomed):
        ways += [[f"({output}.sum() * bad).backward(retain_graph=True)", "bad.item()"]] * 2
    return ways


def faulty_block(generator, steps):
    doomed = doomed_steps(generator, steps)
    body = [f"bad = {generator.random.choice(FAULTS)}", *(step.code for step in doomed)]
    body += generator.random.choice(ways_to_meet_the_error(generator, doomed))
    names = ["bad", *(step.defines for step in doomed if step.defines)]
    return "\n".join(
        [
            "zero = new(1, (1, 1), 'float64').argmax(0)",
            "try:",
            textwrap.indent("\n".join([*body, "raise SystemError('no error came')"]), "    "),
            "except (IndexError, RuntimeError):",
            f"    for name in {names}: globals().pop(name, None)",
            "",
        ]
    )


def check_program(mode, seed, worker):
    import torch

    program, _ = programs.generate(mode, seed)
    lines, gradients = program.job()
    generator = Generator(f"faults {mode} {seed}", mode == "autograd")
    generator.names = 1000
    places = range(2, len(lines))
    for place in generator.random.sample(places, min(len(places), generator.one_of(1, 2, 3))):
        if programs.live(Program(program.steps[:place]).scope):
            lines[place] = faulty_block(generator, program.steps[:place]) + lines[place]
    expected = programs.execute(torch, lines, gradients)
    problem = program.mismatch(worker.run(programs.execute, lines, gradients), expected)
    return problem and "\n".join([problem, "# ---- program", *lines, "# ---- end"])


def sign_descent(T):
    class SignDescent(T.optim.Optimizer):
        """A user's own, with a number, a tensor that it updates and one that it replaces."""

        def __init__(self, parameters):
            super().__init__(parameters, {"lr": 0.1})

        @T.no_grad()
        def step(self):
            for parameter in self.param_groups[0]["params"]:
                state = self.state[parameter]
                if not state:
                    state.update(step=0, mean=T.zeros_like(parameter), last=parameter.grad.clone())
                state["step"] += 1
                state["mean"].mul_(0.5).add_(parameter.grad + state["last"])
                state["last"] = parameter.grad * 0.5
                parameter.sub_(state["mean"].tanh() * (0.1 / state["step"]))

    return SignDescent


def train(T, seed):
    """The job: what became of each batch, then the network, its gradients and the optimiser."""
    draw, numbers = random.Random(seed), np.random.default_rng(seed)

    def data(values):
        return T.from_numpy(values).clone()

    layers = [T.nn.Embedding(6, 4), T.nn.Linear(4, 5, bias=False), T.nn.BatchNorm1d(5)]
    layers = layers[: draw.choice([2, 3])] + [T.nn.ReLU(inplace=draw.random() < 0.5)]
    net = T.nn.Sequential(*layers, T.nn.Linear(5, 3)).double()
    with T.no_grad():
        for parameter in net.parameters():
            parameter.copy_(data(numbers.normal(size=tuple(parameter.shape))))
    optimiser = draw.choice(
        [
            lambda p: T.optim.SGD(p, lr=0.1),
            lambda p: T.optim.SGD(p, lr=0.1, momentum=0.9, dampening=0.5),
            lambda p: T.optim.Adam(p, lr=0.1, eps=1e-3, amsgrad=True),
            lambda p: T.optim.AdamW(p, lr=0.1, eps=1e-3),
            sign_descent(T),
        ]
    )(net.parameters())
    per_step, reads, to_none = draw.choice([1, 1, 2]), draw.random() < 0.5, draw.random() < 0.7
    seen, outcomes = T.zeros((), dtype=T.int64), []
    for number in range(draw.randint(3, 8)):
        fault = draw.choice([None] * 5 + ["token", "label", "memory"])
        tokens, labels = numbers.permutation(6), numbers.integers(0, 3, 6)
        tokens[0] += 6 * (fault == "token")
        labels[-1] += 3 * (fault == "label")
        tokens, labels = data(tokens), data(labels)
        if draw.random() < 0.6:
            tokens, labels = tokens.flip(0), labels.flip(0)
        try:
            if fault == "memory":
                tokens, labels = tokens.repeat(1 << 42), labels.repeat(1 << 42)
            loss = T.nn.functional.cross_entropy(net(tokens), labels)
            seen += 1
            loss.backward()
            if (number + 1) % per_step == 0:
                optimiser.step()
                optimiser.zero_grad(set_to_none=to_none)
            outcomes.append(loss.item() if reads or fault == "memory" else "trained")
        except (IndexError, RuntimeError):
            outcomes.append("skipped")
    gradients = [parameter.grad for parameter in net.parameters()]
    state = {key: own for key, own in optimiser.state_dict()["state"].items() if own}
    return compare.read(T, [outcomes, seen, dict(net.state_dict()), gradients, state])


def check_training(seed, worker):
    import torch

    return compare.mismatch(worker.run(train, seed), train(torch, seed), compare.ACCUMULATED)


def main():
    modes = ["eager", "autograd", "training"]
    parser = compare.argument_parser(__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first program's (default: 0)")
    parser.add_argument("--count", type=int, default=700, help="programs per mode (default: 700)")
    parser.add_argument("--mode", choices=modes, help="run only this mode")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    def check_all(worker, tally):
        for mode in [options.mode] if options.mode else modes:
            for seed in range(options.seed, options.seed + options.count):
                is_training = mode == "training"
                problem = (
                    check_training(seed, worker)
                    if is_training
                    else check_program(mode, seed, worker)
                )
                tally.record(f"--mode {mode} --seed {seed} --count 1", problem)

    return compare.run_tool(options, check_all)


if __name__ == "__main__":
    sys.exit(main())
