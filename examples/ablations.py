"""The poster's ablations, and its score against ours: how many starts find the true formula?"""

import numpy as np
from harness import arguments, print_table
from matplotlib.figure import Figure
from poster_tasks import TEMPERATURE, TRUTHS, standing

import verixrl

args = arguments(__doc__, starts=(20, 2), seed=(0, 0))
VARIANTS = {
    "complete": {},
    "no expansion": {"expansion": False},
    "no extension": {"extension": False},
    "neither": {"expansion": False, "extension": False},
    "no weighting": {"weighting": False},
    "poster's score": {"score": "poster"},
    "poster's, no weighting": {"score": "poster", "weighting": False},
}
tasks = list(TRUTHS)[2 * args.quick :]
rows, shares = [], np.zeros((len(tasks), len(VARIANTS)))
for row, task in enumerate(tasks):
    agent = verixrl.train(task, formula=TRUTHS[task], temperature=TEMPERATURE, seed=args.seed)
    standings = {}
    for column, (name, switches) in enumerate(VARIANTS.items()):
        settings = {"space": "poster-flat", "seed": args.seed, **switches}
        scoring = switches.get("score"), switches.get("weighting")
        if scoring not in standings:
            ranking = verixrl.explain(agent.model, agent, search="exhaustive", top=5, **settings)
            standings[scoring] = standing(ranking, TRUTHS[task])
        place, group = standings[scoring]
        starts = verixrl.explain(
            agent.model, agent, search="local", starts=args.starts, top=1, **settings
        ).starts
        shares[row, column] = np.mean([start.formula in group for start in starts])
        searched = np.mean([start.share_searched for start in starts])
        rows.append(
            [task, name, place or "over 5", f"{shares[row, column]:.0%}", f"{searched:.0%}"]
        )
headings = ["task", "method", "truth's place", "starts that end on it", "searched by a start"]
print_table(f"Ablations, {args.starts} starts each", headings, rows)

figure = Figure(figsize=(7, 3.6), layout="constrained")
axes = figure.add_subplot(xlabel="starts that end on the true formula's class, %", xlim=(0, 108))
for row, task in enumerate(tasks):
    bars = axes.barh(np.arange(len(VARIANTS)) + (row - 1) / 4, 100 * shares[row], 0.25, label=task)
    axes.bar_label(bars, fmt="%.0f", padding=2, fontsize=7)
axes.set_yticks(range(len(VARIANTS)), list(VARIANTS))
axes.invert_yaxis()
figure.legend(loc="outside upper center", ncols=3, frameon=False)
figure.savefig(args.output / "ablations.png")
