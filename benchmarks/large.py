"""The whole `check` command on large PRISM models, beside a sound stormpy script.

    python benchmarks/large.py [published] [other]

`published` is the six largest models of the public data, on which the solvers were tuned. `other`
asks about them with other constants or properties. Storm keeps its default precision, 1e-6, where
verixrl proves 1e-9. Exit status 1 if an answer differs or a target is missed.
"""

import compileall
import json
import os
import sys
from fractions import Fraction
from pathlib import Path
from statistics import geometric_mean

from measure import SHARED, process

SPEED_TARGET, MEMORY_TARGET = 2, 1.5
STORM = """
import sys, stormpy
path, query, constants = sys.argv[1:]
program = stormpy.parse_prism_program(path)
formula = stormpy.parse_property(query, program)
program, formula = stormpy.instantiate_constants(program, constants, formula)
model = stormpy.build_model[float](program, formula)
sound = stormpy.environments.sound()
found = stormpy.model_checking(model, formula[0], only_initial_states=True, environment=sound)
print(found.get_value(model.initial_states[0]))
"""
OTHER = (
    ("consensus.6", "K=3", 'Pmax=? [F "finished" & !"agree"]'),
    ("csma.4-2", "", 'Pmin=? [!"collision_max_backoff" U "all_delivered"]'),
    ("wlan.5", "COL=1", 'R{"cost"}min=? [F s1=12 & s2=12]'),
    ("zeroconf", "N=20,K=6,reset=false", "Pmin=? [F l=4 & ip=1]"),
    ("crowds", "TotalRuns=6,CrowdSize=15", "P=? [F observe0>1]"),
    ("nand", "N=30,K=3", "P=? [F s=4 & z/N<0.1]"),
)


def cases(kind):
    if kind == "other":
        return [(f"prism/{name}.prism", *rest) for name, *rest in OTHER]
    listed = sorted(
        json.loads((SHARED / "data/large.json").read_text()), key=lambda x: -x["states"]
    )
    return [(each["file"], each["constants"], each["property"]) for each in listed[:6]]


def measured(*arguments):
    """Seconds on the clock and of the processor, megabytes, and the output."""
    before = sum(os.times()[2:4])
    seconds, _, output = process(sys.executable, *arguments)
    used = sum(os.times()[2:4]) - before
    return (seconds, used, process(sys.executable, *arguments, interval=0.01)[1]), output


def ours(file, constants, query):
    given = ["--const", constants] if constants else []
    return measured("-m", "verixrl", "check", SHARED / "data" / file, query, "--json", *given)


def compare(kind):
    print(f"\n| {kind.title()} | Clock, s | Processor, s | Memory, MB |\n|---|--:|--:|--:|")
    ratios = []
    for file, constants, query in cases(kind):
        own, output = ours(file, constants, query)
        storms, answer = measured("-c", STORM, SHARED / "data" / file, query, constants)
        value, theirs = json.loads(output)["value"], Fraction(answer.split()[-1])
        lower, upper = Fraction(value["lower"]), Fraction(value["upper"])
        if upper - lower > upper / 10**9 or abs(theirs - upper) > upper / 10**5:
            raise SystemExit(f"{file}: {value}, where Storm has {float(theirs)}")
        pairs = list(zip(own, storms, strict=True))
        ratios.append([storm / verixrl for verixrl, storm in pairs])
        cells = (
            f"{a:,.{n}f} against {b:,.{n}f}" for (a, b), n in zip(pairs, (1, 1, 0), strict=True)
        )
        print(f"| {Path(file).stem} {constants} | {' | '.join(cells)} |", flush=True)
    clock, processor, memory = map(geometric_mean, zip(*ratios, strict=True))
    most = max(1 / each[2] for each in ratios)
    print(
        f"| Geometric mean | {clock:.2f}× faster (target {SPEED_TARGET}×) | {processor:.2f}× less "
        f"| {1 / memory:.2f}×, at most {most:.2f}× (target {MEMORY_TARGET}×) |"
    )
    return clock >= SPEED_TARGET and most <= MEMORY_TARGET


def main():
    # As after installing and a first run: bytecode and Numba's kernels are on disk.
    compileall.compile_dir(Path(__file__).parent.parent / "verixrl", quiet=2)
    for query in (OTHER[0][2], 'R{"steps"}min=? [F "finished"]'):
        ours("prism/consensus.2.prism", "K=16", query)
    ours("prism/nand.prism", "N=20,K=1", OTHER[-1][2])
    met = [compare(kind) for kind in sys.argv[1:] or ("published", "other")]
    return int(not all(met))


if __name__ == "__main__":
    if not (SHARED / "data").is_dir():
        raise SystemExit("the public data is absent: set VERIXRL_SHARED")
    sys.exit(main())
