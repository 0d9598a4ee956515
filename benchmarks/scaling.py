"""Time each feature on a map, and on one with ten times the states, from the shell and from Python.

Usage: python benchmarks/scaling.py [SEED]. A job whose time grows tenfold scales with its input.
"""

import contextlib
import secrets
import sys
import tempfile
from pathlib import Path

from measure import command_line, lake, timed

import verixrl
from verixrl.formats.policy_tables import policy_csv

SIDES = (100, 316)
GAMMA = "0.99"
PROPERTY = 'P=? [F "hole"]'


def prepare(side, seed):
    """The same map in every format, with an agent and a route. Returns the route."""
    rows = lake(".", side, 0.05, seed).rename("map.txt").read_text()
    header = f"type octile\nheight {side}\nwidth {side}\nmap\n"
    Path("map.map").write_text(header + rows.translate(str.maketrans("SFGH", "...@")))
    Path("map.toml").write_text(f'format = 1\nmap = """\n{rows}"""\n')
    verixrl.export("map.txt", "map.prism", gamma=GAMMA)
    found = verixrl.find_options("map.txt", gamma=GAMMA, top=1)
    verixrl.save_certificate(found, "proof.json")
    best = verixrl.Policy.taking(found.model, found.reference.optimum.choices)
    Path("best.csv").write_text(policy_csv(best))
    return found.options[0].corridor


def jobs(side, route):
    """For each job, its command line if it has one, and its Python call."""
    model, far = ("map.txt", "--gamma", GAMMA), f"{side - 1},{side - 1}"

    def options():
        return verixrl.find_options("map.txt", gamma=GAMMA)

    return {
        "Read a text map": (None, lambda: verixrl.load("map.txt")),
        "Read a Moving AI map": (None, lambda: verixrl.load("map.map", start="0,0", goal=far)),
        "Read a scenario": (None, lambda: verixrl.load("map.toml")),
        "Read a PRISM file": (None, lambda: verixrl.load("map.prism")),
        "Read a policy table": (None, lambda: verixrl.load_policy("map.txt", "best.csv")),
        "`options --json`": (("options", *model, "--json"), lambda: options().to_json()),
        "`options --report`": (
            ("options", *model, "--report", "page.html"),
            lambda: options().report("page.html"),
        ),
        "`verify`": (
            ("verify", *model, "--route", route),
            lambda: verixrl.verify_corridor("map.txt", route, gamma=GAMMA),
        ),
        "`export`": (
            ("export", *model, "-o", "out.prism"),
            lambda: verixrl.export("map.txt", "out.prism", gamma=GAMMA),
        ),
        "`train --sweeps 2000`": (
            ("train", *model, "-o", "agent.csv", "--sweeps", 2000),
            lambda: verixrl.train("map.txt", "agent.csv", gamma=GAMMA, sweeps=2000),
        ),
        "`check --policy`": (
            ("check", "map.txt", PROPERTY, "--policy", "best.csv"),
            lambda: verixrl.check("map.txt", PROPERTY, policy="best.csv"),
        ),
        "`explain`": (
            ("explain", "map.txt", "--policy", "best.csv"),
            lambda: verixrl.explain("map.txt", "best.csv"),
        ),
        "`audit`": (("audit", "proof.json"), lambda: verixrl.audit("proof.json")),
    }


def main():
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else secrets.randbelow(10**6)
    times = {}
    for side in (40, *SIDES):  # The first size only compiles and imports.
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for name, (command, call) in jobs(side, prepare(side, seed)).items():
                python = timed(call)[0]
                shell = command_line(*command)[0] if command and side in SIDES else None
                times.setdefault(name, {})[side] = python, shell
                print(name, side, python, shell, file=sys.stderr)
    small, large = SIDES
    print(f"\nSeed {seed}.\n")
    print("| Job | Python | Python, 10× the states | Growth | Shell | Shell, 10× the states |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, sizes in times.items():
        (one, one_shell), (ten, ten_shell) = sizes[small], sizes[large]
        shell = f"{one_shell:.2g} s | {ten_shell:.3g} s" if one_shell else " | "
        print(f"| {name} | {one:.2g} s | {ten:.3g} s | {ten / one:.0f}× | {shell} |")


if __name__ == "__main__":
    main()
