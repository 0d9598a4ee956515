"""Time verixrl beside a hand-written stormpy script, and check that their answers agree.

Usage: python benchmarks/speed.py [--seed N] [ROW ...]. Each row runs in a process of its own.
"""

import argparse
import json
import os
import secrets
import sys
import tempfile
from fractions import Fraction
from functools import partial

import numpy as np
from measure import SHARED, command_line, lake, line, process, timed

GAMMA, SLIP = Fraction(19, 20), Fraction(1, 10)
INTERVAL = 0.25
"""Seconds between samples of memory."""


def best_value(path, exact):
    import verixrl
    from verixrl.solvers import optimum

    return optimum(verixrl.load(path), exact).values[0]


def exact_30(folder, seed):
    import baselines

    path = lake(folder, 30, 0.1, seed)
    ours, value = timed(lambda: best_value(path, True), 3)
    theirs, truth = timed(
        lambda: baselines.exact_start_value(baselines.read_map(path), GAMMA, SLIP)
    )
    assert value.lower == value.upper == truth
    line("Exact V*, 30×30", ours, theirs, "20×")


def exact_50(folder, seed):
    path = lake(folder, 50, 0.1, seed)
    ours, value = timed(lambda: best_value(path, True), 2)
    assert value.is_exact and value.lower in best_value(path, False)
    line("Exact V*, 50×50", ours, None, "5 s")


def proven(folder, seed, side, repeats):
    import baselines

    import verixrl
    from verixrl.solvers import optimum

    best_value("two-ways", False)
    path = lake(folder, side, 0.05, seed)
    loading, mdp = timed(lambda: verixrl.load(path), repeats)
    solving, value = timed(lambda: optimum(mdp).values[0], repeats)
    building, (model, _) = timed(
        lambda: baselines.lake_mdp(baselines.read_map(path), GAMMA, SLIP, float), repeats
    )
    checking, theirs = min(
        timed(lambda each=each: baselines.sound_start_value(model, each), repeats)
        for each in baselines.sound_environments()
    )
    assert value.upper - value.lower < value.lower / 10**9 and abs(theirs / float(value) - 1) < 2e-9
    line(f"Proven V*, {side}×{side}, from the file", loading + solving, building + checking, "10×")
    line(f"Proven V*, {side}×{side}, the solver alone", solving, checking, "2×")


def proven_300(folder, seed):
    proven(folder, seed, 300, 3)


def proven_1000(folder, seed):
    proven(folder, seed, 1000, 1)


def algorithm_1(folder, seed):
    import baselines

    import verixrl
    from verixrl.corridors.cells import Lattice
    from verixrl.corridors.enumeration import enumerate_routes
    from verixrl.corridors.reference import Reference

    path = lake(folder, 30, 0.1, seed)
    benchmark, tried, epsilon = Reference.of(verixrl.load(path)), [], Fraction(9, 10)

    class Recording(Lattice):
        def corridor(self, *arguments):
            tried.append(super().corridor(*arguments))
            return tried[-1]

    def ours():
        listed = enumerate_routes(benchmark, Recording(benchmark.model, 4), epsilon, 7).within
        return {
            each.corridor.route: each.at_start(each.sharpened().solution).lower for each in listed
        }

    def theirs():
        tiles, values = baselines.read_map(path), {}
        for corridor in (each for each in tried if 0 not in each.terminal):
            live = np.zeros(tiles.shape, bool)
            live.flat[corridor.interior] = True
            paid = {divmod(state, 30): best[state] for state in corridor.terminal.tolist()}
            values[corridor.route] = baselines.exact_start_value(
                tiles, GAMMA, SLIP, live & (tiles != b"H"), paid
            )
        return {route: value for route, value in values.items() if value >= epsilon * best[0]}

    best = [benchmark.values[state].lower for state in range(900)]
    (our_time, listed), (their_time, truth) = timed(ours), timed(theirs)
    assert listed.items() <= truth.items() and set(listed.values()) == set(truth.values())
    line(f"Algorithm 1, 7 cells, 30×30 ({len(tried)} corridors)", our_time, their_time, "10×")


def three_options(job, target, *arguments):
    run = partial(command_line, "options", *arguments, "--gamma", "0.999", "--json")
    (seconds, _, output), megabytes = run(), run(interval=INTERVAL)[1]
    assert [option["verified"] for option in json.loads(output)["options"]] == [True] * 3
    line(job, seconds, None, target, megabytes)


def berlin(folder, seed):
    if (path := SHARED / "data" / "maps" / "Berlin_1_256.map").exists():
        three_options("Three options, Berlin", "5 s", path, "--start", "0,0", "--goal", "255,255")


def million(folder, seed):
    three_options("Three options, 1000×1000", "30 s, 3 GB", lake(folder, 1000, 0.05, seed))


def start_up(folder, seed):
    def run(cache, interval=None):
        fresh = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/{cache}"}
        return command_line("options", "two-ways", env=fresh, interval=interval)

    line("`options two-ways`, the very first run", run(0)[0], None, "15 s", run(1, INTERVAL)[1])
    line("`options two-ways`", min(run(0)[0] for _ in range(5)), None, "1.2 s", run(0, 0.01)[1])
    line("`--help`", min(command_line("--help")[0] for _ in range(5)), None, "0.4 s", 0)


def ranking(folder, seed):
    import ranking

    ranking.row(folder, seed)


def checking(folder, seed):
    import checking

    checking.row(folder, seed)


ROWS = (
    *(exact_30, exact_50, proven_300, proven_1000, algorithm_1, ranking),
    *(berlin, million, checking, start_up),
)
WHOLE_COMMANDS = berlin, million, start_up
"""They measure their own memory."""


def main():
    rows = {row.__name__: row for row in ROWS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(rows))
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.here:
        with tempfile.TemporaryDirectory() as folder:
            rows[arguments.rows[0]](folder, arguments.seed)
        return
    print(f"Seed {arguments.seed}.\n")
    print("| Job | verixrl | stormpy | Ratio | Target | Peak memory |\n|---|--:|--:|--:|--:|--:|")
    for name in arguments.rows or rows:
        command = sys.executable, __file__, name, "--seed", arguments.seed, "--here"
        interval = None if rows[name] in WHOLE_COMMANDS else INTERVAL
        _, both, output = process(*command, interval=interval)
        for job, ours, theirs, target, megabytes in map(json.loads, output.splitlines()):
            versus = f"{theirs:.3g} s | {theirs / ours:.1f}×" if theirs else " | "
            memory = f"{both:,.0f} MB (both)" if megabytes is None else f"{megabytes:,.0f} MB"
            memory = memory.removesuffix("" if theirs else " (both)") if megabytes != 0 else ""
            print(f"| {job} | {ours:.3g} s | {versus} | {target} | {memory} |", flush=True)


if __name__ == "__main__":
    main()
