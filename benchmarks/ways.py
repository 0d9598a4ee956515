"""Does every good way get exactly one option?  python benchmarks/ways.py [FIRST_SEED] [COUNT]

A layout is an open field with a barrier across it: a wall with two to four doors at least five
tiles apart, or one or two blocks. Its ways are the barrier's gaps. Nothing here uses the search's
notion of a way: a way is good if the map with every other gap closed keeps 95% of the best value,
and an option takes the gap in which its policy is expected to spend most steps.
"""

import random
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

import verixrl

GOOD = 0.95
STEPS = {"north": (-1, 0), "south": (1, 0), "west": (0, -1), "east": (0, 1)}


@dataclass(frozen=True)
class Layout:
    kind: str
    tiles: np.ndarray
    gaps: list[list[tuple[int, int]]]
    gamma: float
    slip: float

    def text(self):
        return "".join("".join(row) + "\n" for row in self.tiles)


def layout(seed):
    rng = random.Random(seed)
    height, width = rng.randint(14, 28), rng.randint(14, 28)
    tiles, column = np.full((height, width), "."), rng.randint(width // 3, 2 * width // 3 - 1)
    if kind := rng.choice(["doors", "doors", ""]):
        count = rng.randint(2, min(4, (height + 4) // 5))
        doors = [0, 0]
        while any(b - a < 5 for a, b in pairwise(doors)):
            doors = sorted(rng.sample(range(height), count))
        tiles[:, column] = "#"
        tiles[doors, column] = "."
    else:
        kind, count = "blocks", rng.choice([1, 1, 2])
        for band in np.array_split(np.arange(1, height - 1), count):
            tall = rng.randint(3, min(7, len(band) - 2))
            top = rng.randint(band[0] + 1, band[-1] - tall)
            left, right = column - rng.randint(1, 2), column + rng.randint(1, 2)
            tiles[top : top + tall, left : right + 1] = "#"
    corners = rng.random() < 0.6
    tiles[0 if corners else rng.randrange(height), 0] = "S"
    tiles[-1 if corners else rng.randrange(height), -1] = "G"
    runs = groupby(range(height), key=lambda row: tiles[row, column] != "#")
    gaps = [[(row, column) for row in rows] for free, rows in runs if free]
    if rng.random() < 0.5:
        tiles, gaps = tiles.T, [[tile[::-1] for tile in gap] for gap in gaps]
    return Layout(kind, tiles, gaps, rng.choice([0.95, 0.95, 0.99]), rng.choice([0.1, 0.1, 0.2, 0]))


def outcomes(tiles, tile, action, slip):
    down, across = STEPS[action]
    moves = ((down, across), 1 - slip), ((across, down), slip / 2), ((-across, -down), slip / 2)
    for step, chance in moves:
        row, col = tile[0] + step[0], tile[1] + step[1]
        free = 0 <= row < tiles.shape[0] and 0 <= col < tiles.shape[1] and tiles[row, col] != "#"
        yield ((row, col) if free else tile), chance


def best_value(case, closed=()):
    tiles = case.tiles.copy()
    for tile in closed:
        tiles[tile] = "#"
    moves = [
        [list(outcomes(tiles, tile, action, case.slip)) for action in STEPS]
        for tile in np.ndindex(tiles.shape)
    ]
    targets = np.array([[[to for to, _ in move] for move in row] for row in moves])
    targets = targets @ [tiles.shape[1], 1]
    chances, values = [chance for _, chance in moves[0][0]], np.zeros(tiles.size)
    for _ in range(400):
        values = np.where(tiles.ravel() == "G", 1, case.gamma * (values[targets] @ chances).max(1))
    return values[tiles.ravel() == "S"][0]


def gap_taken(case, option):
    places = {tile: place for place, (tile, _) in enumerate(option.policy)}
    moves = np.zeros((len(places), len(places)))
    for tile, action in option.policy:
        for to, chance in outcomes(case.tiles, tile, action, case.slip):
            if to in places:
                moves[places[to], places[tile]] += 0.9999 * chance
    visits = np.linalg.solve(np.eye(len(places)) - moves, [case.tiles[t] == "S" for t in places])
    return np.argmax([sum(visits[places[t]] for t in gap if t in places) for gap in case.gaps])


def study(case, folder):
    """The good ways, the way of each option, and the result."""
    everything = best_value(case)
    good = [
        place
        for place, gap in enumerate(case.gaps)
        if best_value(case, [tile for other in case.gaps if other != gap for tile in other])
        >= GOOD * everything
    ]
    path = Path(folder, "layout.txt")
    path.write_text(case.text())
    result = verixrl.find_options(path, top=len(case.gaps), gamma=case.gamma, slip=case.slip)
    return good, [int(gap_taken(case, option)) for option in result.options], result


def main(first=20_000, count=200):
    tally = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first, first + count):
            good, taken, result = study(case := layout(seed), folder)
            right = all(taken.count(way) == 1 for way in good)
            if not right:
                print(f"seed {seed}, {case.kind}: good ways {good}, options take {taken}")
            tally["layouts in which each good way has exactly one option"] += right
            tally["layouts with several good ways"] += len(good) > 1
            tally[f"layouts with cell size {result.cell_size}"] += 1
            for option in result.options:
                held = sum(not set(gap).isdisjoint(option.interior) for gap in case.gaps)
                tally["options"] += 1
                tally["options whose corridor holds a second gap"] += held > 1
    print(f"Of {count} layouts:")
    for what, number in sorted(tally.items()):
        print(f"{number:6}  {what}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
