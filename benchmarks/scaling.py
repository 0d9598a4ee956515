"""Time every command at a usual size and at ten times that, from Python and from the shell.

Usage: python benchmarks/scaling.py [--seed N] [WORD]. WORD picks the rows whose name has it.
"""

import argparse
import contextlib
import math
import secrets
import sys
import tempfile
from functools import partial
from pathlib import Path
from random import Random

from measure import command_line, lake, timed

import verixrl
from verixrl.formats.policy_tables import policy_csv

SCALES = (0.15, 1, 10)
"""The first only imports and compiles."""
STEEP = 15
"""Ten times the size should take less than so many times as long."""
BRIEF = 0.3
"""A call of fewer seconds gets the best of three."""
RISK = 'P=? [F "hole"]'
PLANT = """mdp
module plant
  made : [0..{orders}]; waiting : [0..19]; heat : [0..9];
  [work] going -> {works} : (made'=made+1) & (waiting'=max(waiting-1, 0))
    + 0.1 : (heat'=heat+1) + 0.9-{works} : (waiting'=min(waiting+1, 19));
  [rush] going -> 0.7 : (made'=made+1) & (waiting'=max(waiting-2, 0)) + 0.3 : (heat'=heat+1);
  [cool] going -> {cools} : (heat'=max(heat-3, 0)) + 0.01 : (heat'=heat+1)
    + 0.99-{cools} : (waiting'=min(waiting+2, 19));
endmodule
formula going = made<{orders} & heat<9;
label "goal" = made={orders};
label "hole" = heat=9;
label "full" = waiting=19;
rewards "done" made={orders} : 1; endrewards
"""
BALANCE = "def act(observation):\n    return int(observation @ [0.05, 0.3, 3, 1] > 0)\n"


def job(command, *arguments, **options):
    """The words of a command line, and the same call in Python. Both print the answer."""
    report = options.pop("report", None)
    words = [command, *arguments, *(["--report", report] if report else [])]
    for name, value in options.items():
        flag = "--policy" if name == "policies" else f"--{name}"
        words += [x for each in (value if name == "policies" else [value]) for x in (flag, each)]
    name = {"options": "find_options", "verify": "verify_corridor"}.get(command, command)
    function = getattr(verixrl, "compare" if "policies" in options else name)

    def call():
        result = function(*arguments, **options)
        return result.report(report) if report else str(result)

    return words, call


def write_log(policy, steps, random):
    """Episodes of a deterministic agent, with at least so many steps in all."""
    mdp, choices = policy.model, policy.support
    chances = mdp.probabilities.floats()
    rows = [("episode", *(each.name for each in mdp.variables), "action")]
    while (episode := len(rows)) < steps:
        state = min(mdp.initial)
        while not mdp.absorbing[state] and len(rows) < episode + steps:
            rows.append((episode, *mdp.valuations[state], mdp.action(choices[state])))
            ways = slice(*mdp.transition_start[choices[state] :][:2])
            state = random.choices(mdp.successors[ways], chances[ways])[0]
        rows.append((episode, *mdp.valuations[state], ""))
    Path("log.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def model_jobs(path, scale, random, **flags):
    """The agent is optimal at a discount that makes it take risks."""
    flags["gamma"] = "0.99"
    found = verixrl.find_options(path, top=1, **flags)
    verixrl.save_certificate(found, "proof.json")
    agent = verixrl.Policy.taking(found.model, found.reference.optimum.choices)
    Path("agent.csv").write_text(policy_csv(agent))
    verixrl.train(path, "other.csv", sweeps=200, **flags)
    write_log(agent, 10_000 * scale, random)
    risk = verixrl.check(found.model, RISK, policy=agent).value
    on, given = (lambda name, *rest, **more: job(name, path, *rest, **more, **flags)), "agent.csv"
    return {
        "Read the model": (None, partial(verixrl.load, path, **flags)),
        "Read a policy table": (None, partial(verixrl.load_policy, found.model, given)),
        "`options`": on("options"),
        "`options --report`": on("options", report="page.html"),
        "`verify`": on("verify", route=found.options[0].corridor),
        "`audit`": job("audit", "proof.json"),
        "`export`": on("export", output="out.prism"),
        "`train --sweeps 1000`": on("train", output="out.csv", sweeps=1000),
        "`check`, best probability": on("check", 'Pmax=? [F "goal"]'),
        "`check --policy`": on("check", RISK, policy=given),
        "`check --policy --report`": on("check", RISK, policy=given, report="page.html"),
        "`check`, two agents": on("check", RISK, policies=[given, "other.csv"]),
        "`explain`": on("explain", policy=given),
        "`explain --episodes`": on("explain", episodes="log.csv"),
        "`why`": on("why", policy=given, property='Pmin=? [F "hole"]'),
        "`repair`": on("repair", f'P<={0.9 * float(risk):.9f} [F "hole"]', policy=given),
    }


def on_lake(scale, seed):
    return model_jobs(lake(".", round(100 * math.sqrt(scale)), 0.05, seed), scale, Random(seed))


def on_plant(scale, seed):
    random, path = Random(seed), Path("plant.prism")
    works, cools = random.randint(40, 60) / 100, random.randint(60, 80) / 100
    path.write_text(PLANT.format(orders=round(50 * scale), works=works, cools=cools))
    return model_jobs(path, scale, random, coordinates="made,waiting")


def in_simulators(scale, seed):
    Path("balance.py").write_text(BALANCE)
    room = f"size={2 + round(10 * math.sqrt(scale))}"  # With its walls.
    steps, runs, agent = round(20_000 * scale), round(100 * scale), "py:balance.py:act"
    cart, upright = "gym:CartPole-v1", 'P=? [G !"fallen"]'
    bins = "x=0:6,v=1:-2:2:6,angle=2:6,turn=3:-2:2:6"
    return {
        "`trace`, MiniGrid": job(
            "trace", "gym:MiniGrid-Empty-8x8-v0", const=room, output="traced.json.gz"
        ),
        "`sample`, CartPole": job(
            "sample", cart, bins=bins, steps=steps, runs=20, seed=seed, output="sampled.json"
        ),
        "`check --runs`, CartPole": job("check", cart, upright, policy=agent, runs=runs, seed=seed),
    }


def cell(times):
    if not times:
        return ""
    small, large = times[-2:]
    text = " → ".join(f"{float(f'{each:.2g}'):g}" for each in (small, large))
    return f"**{text}**" if large > STEEP * small else text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    arguments, rows = parser.parse_args(), {}
    for column, jobs in ((0, on_lake), (2, on_plant), (2, in_simulators)):
        for scale in SCALES:
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                for name, (words, call) in jobs(scale, arguments.seed).items():
                    if arguments.word in name:
                        python, shell = rows.setdefault(name, [[], [], [], []])[column : column + 2]
                        first = timed(call)[0]
                        python.append(first if first > BRIEF else min(first, timed(call, 2)[0]))
                        if words and scale >= 1:
                            shell.append(command_line(*words)[0])
                        print(jobs.__name__, scale, name, python, shell, file=sys.stderr)
    print(f"Seed {arguments.seed}.\n")
    print("| Job | Lake, Python | Lake, shell | Other, Python | Other, shell |")
    print("|---|--:|--:|--:|--:|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(map(cell, cells))} |")


if __name__ == "__main__":
    main()
