"""The corridor paper's comparison with Quality Diversity, on two-ways, with pyribs.

CMA-MAE evolves a softmax table. A policy's fitness is its discounted return, and its descriptor
the first four moves from cell to cell: the mean and the commonest over several episodes.
Every elite is then evaluated exactly, as evolved and greedily, and the best one counts.
"""

import numba
import numpy as np
from harness import arguments, print_table, timed
from matplotlib.figure import Figure
from ribs.archives import GridArchive
from ribs.emitters import EvolutionStrategyEmitter
from ribs.schedulers import Scheduler
from scipy.special import softmax

import verixrl

args = arguments(__doc__, iterations=(3000, 2), seeds=(3, 1), batch=(21, 21), elites=(625, 2))
EMITTERS, EPISODES, HORIZON = 3, 20, 100
lake = verixrl.load("two-ways")
GAMMA, SIDE = float(lake.gamma), lake.extents[1]
MOVES = np.array([(-1, 0), (1, 0), (0, 1), (0, -1)])  # North, south, east, west.


@numba.njit
def rollouts(cumulative, ends, goals, seed):
    np.random.seed(seed)
    fitness, routes = np.zeros(len(cumulative)), np.zeros(len(cumulative), np.int64)
    for policy in range(len(cumulative)):
        votes = np.zeros(5**4, np.int32)
        for _ in range(EPISODES):
            row = col = top = left = cells = route = 0
            for step in range(1, HORIZON + 1):
                move, draw, slip = 0, np.random.random(), np.random.random()
                while move < 3 and draw > cumulative[policy, row * SIDE + col, move]:
                    move += 1
                if slip < 0.1:
                    move = 2 * (move < 2) + (slip < 0.05)
                row = min(max(row + MOVES[move, 0], 0), SIDE - 1)
                col = min(max(col + MOVES[move, 1], 0), SIDE - 1)
                if cells < 4 and not (top <= row <= top + 3 and left <= col <= left + 3):
                    top, left = top + 3 * MOVES[move, 0], left + 3 * MOVES[move, 1]
                    route, cells = route + (move + 1) * 5**cells, cells + 1
                if ends[row * SIDE + col]:
                    fitness[policy] += goals[row * SIDE + col] * GAMMA**step / EPISODES
                    break
            votes[route] += 1
        routes[policy] = votes.argmax()
    return fitness, routes


def evaluate(solutions, seed):
    chances = softmax(solutions.reshape(len(solutions), -1, 4), axis=2)
    fitness, routes = rollouts(chances.cumsum(axis=2), lake.absorbing, lake.labels["goal"], seed)
    return fitness, routes[:, None] // 5 ** np.arange(4) % 5


def evolve(strategy, iterations, seed):
    grid = {"solution_dim": lake.n_choices, "dims": [5] * 4, "ranges": [(-0.5, 4.5)] * 4}
    archive = GridArchive(**grid, learning_rate=0.1, threshold_min=-0.01, seed=seed)
    settings = {"ranker": "imp", "selection_rule": "mu", "restart_rule": "basic", "es": strategy}
    emitters = [
        EvolutionStrategyEmitter(
            archive,
            x0=np.zeros(lake.n_choices),
            sigma0=1,
            batch_size=args.batch,
            seed=each,
            **settings,
        )
        for each in range(seed * EMITTERS, (seed + 1) * EMITTERS)
    ]
    scheduler = Scheduler(archive, emitters, result_archive=GridArchive(**grid))
    for iteration in range(iterations):
        scheduler.tell(*evaluate(scheduler.ask(), seed * iterations + iteration))
    return scheduler.result_archive.data("solution")[: args.elites].reshape(-1, lake.n_states, 4)


def check(operator, option, policy=None):
    """The chance of reaching the corridor's terminal set without leaving it."""
    inside, end = (
        " | ".join(f"(row={row} & col={col})" for row, col in states)
        for states in (option.interior, option.terminal)
    )
    return verixrl.check(lake, f"{operator}=? [({inside}) U ({end})]", policy=policy)


def value(option, policy):
    return verixrl.verify_corridor(lake, option, policy=policy).benchmark_value


# A first use, so that neither side's time includes compiling or importing.
for strategy in "sep_cma_es", "lm_ma_es":
    evolve(strategy, 2, 0)
verixrl.find_options(lake, cells=5, safest=True)
results = []
for name, safest in ("verixrl", False), ("verixrl, safest", True):
    found, seconds = timed(verixrl.find_options, lake, cells=5, safest=safest)
    results.append((name, "", seconds, [(each.success, each.value) for each in found.options]))
for name, strategy, length in ("CMA-Sep", "sep_cma_es", 1), ("LM-MA", "lm_ma_es", 2):
    for seed in range(args.seeds):
        elites, seconds = timed(evolve, strategy, length * args.iterations, seed)
        tables = [*softmax(elites, axis=2).round(4), *elites.argmax(axis=2)]
        policies, best = [verixrl.load_policy(lake, table) for table in tables], []
        for option in found.options:
            chances = [check("P", option, policy).value for policy in policies]
            winner = max(range(len(policies)), key=lambda each: chances[each].lower)
            best.append((chances[winner], value(option, policies[winner])))
        results.append((name, seed, seconds, best))

routes = [option.route for option in found.options]
print_table(
    "The best policy for each corridor",
    ["method", "seed", "CPU seconds", *(f"{route}: success, value" for route in routes)],
    [
        [name, seed, f"{seconds:.3g}", *(f"{100 * float(p):.7g}%, {float(v):.4f}" for p, v in best)]
        for name, seed, seconds, best in results
    ],
)
figure = Figure(figsize=(7, 3), layout="constrained")
for place, axes in enumerate(figure.subplots(1, len(routes), sharey=True)):
    for method in dict.fromkeys(name for name, *_ in results):
        runs = [(cost, 100 * float(x[place][0])) for name, _, cost, x in results if name == method]
        axes.scatter(*zip(*runs, strict=True), label=method)
    axes.set(title=f"Corridor {routes[place]}", xscale="log", xlabel="CPU seconds")
figure.axes[0].set_ylabel("exact success, %")
figure.axes[0].legend()
figure.savefig(args.output / "quality-diversity.png")
