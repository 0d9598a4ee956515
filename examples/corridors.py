"""Figures 1 to 3 and Table 1 of the corridor paper, on two-ways: its own map is unpublished.

Each local policy also runs in Gymnasium's Frozen Lake, which shares no code with verixrl.
"""

import gymnasium
import numpy as np
from harness import arguments, observed, print_table
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import verixrl

args = arguments(__doc__, runs=(500, 100))
lake = verixrl.load("two-ways")
tiles = np.select([lake.labels[label] for label in ("start", "goal", "hole")], list("SGH"), "F")
env = gymnasium.make("FrozenLake-v1", desc=tiles.reshape(lake.extents).tolist(), success_rate=0.9)
GYM_ACTIONS = {"west": 0, "south": 1, "east": 2, "north": 3}


def succeeds(option, seed):
    """Whether one run reaches the terminal set without leaving the corridor."""
    actions, over = dict(option.policy), False
    state = divmod(env.reset(seed=seed)[0], lake.extents[1])
    while state in actions and not over:
        number, _, over, *_ = env.step(GYM_ACTIONS[actions[state]])
        state = divmod(number, lake.extents[1])
    return state in option.terminal


def draw_cells():
    """Cells of side 4, whose neighbours share an edge."""
    figure = Figure(figsize=(4, 4), layout="constrained")
    axes = figure.add_subplot(title="Cells of side 4 share their edges", xlabel="col", ylabel="row")
    axes.imshow(lake.labels["hole"].reshape(lake.extents), cmap="Greys", vmax=1.4)
    for state in np.flatnonzero(np.isin(tiles, ["S", "G"])):
        axes.text(*lake.state(state)[::-1], tiles[state], ha="center", va="center")
    for row, col in np.ndindex(3, 3):
        corner, colour = (3 * col - 0.42, 3 * row - 0.42), f"C{(row + col) % 2}"
        axes.add_patch(Rectangle(corner, 3.84, 3.84, edgecolor=colour, facecolor=(colour, 0.12)))
    return figure


draw_cells().savefig(args.output / "corridors-figure-1.png")
for number, epsilon in (2, "0.99"), (3, "0.9"):
    found = verixrl.find_options(lake, epsilon=epsilon, cells=5, learn=True, seed=0)
    print(f"epsilon {epsilon}: {', '.join(option.route for option in found.options)}")
    found.plot().savefig(args.output / f"corridors-figure-{number}.png")

rows = []
for learned in found.options:
    (exact,) = verixrl.verify_corridor(lake, learned).options
    for name, option in ("Q-learned", learned), ("exact", exact):
        runs = observed(sum(succeeds(option, seed) for seed in range(args.runs)), args.runs)
        proven = (option.success, option.success_bound, option.kept)
        rows.append([option.route, name, runs, *(f"{float(each):.2%}" for each in proven)])
headings = ["corridor", "local policy", f"{args.runs} runs (95%)", "success", "bound", "value kept"]
print_table("Table 1: the chance of reaching the terminal set inside the corridor", headings, rows)
