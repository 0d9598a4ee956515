"""Models that both verixrl and Storm build, compared state by state."""

import json
import random
from dataclasses import replace

import pytest

from verixrl import load
from verixrl.storm.files import check_file
from verixrl.storm.isolation import isolated
from verixrl.storm.text import converted

# Storm's parser refuses the first, and its doubles misjudge the others.
BEYOND_STORM = ("unary-min-max", *(f"exact-eval-{number}" for number in (1, 2, 3, 4, 6, 8)))


def random_program(rng):
    """Integer arithmetic only, on which Storm is right. Wide ranges make tables split or sparse."""
    modules = [[f"v{m}{n}" for n in range(rng.randint(1, 2))] for m in range(rng.randint(1, 3))]
    names = ["g", *(name for module in modules for name in module)]

    def number(depth):
        if not depth or rng.random() < 0.25:
            return rng.choice([*names, *names, "N", "1", "2"])
        forms = ["({} + {})", "({} - {})", "({} * {})", "min({}, {})", "max({}, {})", "(2*{} - {})"]
        forms.append(f"({condition(depth - 1)} ? {{}} : {{}})")
        return rng.choice(forms).format(number(depth - 1), number(depth - 1))

    def condition(depth):
        if not depth or rng.random() < 0.4:
            relation = rng.choice(["=", "!=", "<", "<=", ">", ">="])
            return f"({number(depth)}{relation}{number(0)})"
        form = rng.choice(["({} & {})", "({} | {})", "(!{} | {})", "({} => {})"])
        return form.format(condition(depth - 1), condition(depth - 1))

    def declared(name):
        return f"{name} : [-1..{rng.choice([2, 2, 70, 10**4])}] init {rng.randint(-1, 2)};"

    def command(own):
        action = rng.choice(["", "", "a", "b"])
        share = f"max(0, min(3, {number(1)}))/3"
        chances = rng.choice([["1"], ["0.3", "0.7"], [share, f"1-{share}"], ["1/3"] * 3])
        branches = []
        for chance in chances:
            targets = [name for name in own + ["g"] * (not action) if rng.random() < 0.7]
            updates = [f"({name}'=max(-1, min(2, {number(2)})))" for name in targets]
            branches.append(f"{chance} : {' & '.join(updates) or 'true'}")
        return f"[{action}] {rng.choice([condition(2), 'ready'])} -> {' + '.join(branches)};"

    lines = [rng.choice(["mdp", "dtmc"]), "const int N = 2;", f"global {declared('g')}"]
    lines.append(f"formula ready = {condition(1)};")
    for index, own in enumerate(modules):
        lines += [f"module m{index}", *map(declared, own), *(command(own) for _ in range(4))]
        lines += ["[] true -> true; [a] false -> true;"] * (not index) + ["endmodule"]
    paid = (f"{each} {condition(1)} : {number(1)}*2+100;" for each in ("", "", "[a]", "[]"))
    return "\n".join([*lines, f'label "l" = {condition(3)};', 'rewards "r"', *paid, "endrewards"])


def is_what_storm_builds(mdp):
    replace(mdp, checked=())  # Validates it.
    return check_file(mdp, mdp.origin)


@pytest.mark.parametrize("seed", range(40))
def test_random_programs(seed, write):
    text = random_program(random.Random(seed))
    assert is_what_storm_builds(load(write("m.prism", text)))
    if seed % 4 == 0:
        jani = isolated(lambda: converted(text, ".jani"))
        assert is_what_storm_builds(load(write("m.jani", jani)))


def test_public_models(shared):
    data, suite = shared / "data", shared / "data" / "prism-tests"
    cases = {}
    for folder, listing in ((data, "results.json"), (suite, "cases.json")):
        for case in json.loads((folder / listing).read_text()):
            cases.setdefault(folder / case["file"], case["constants"])
    assert len(cases) > 100
    for path, constants in cases.items():
        mdp = load(path, const=constants)
        if path.stem in BEYOND_STORM or mdp.n_states > 30_000:
            continue
        for reward in [each.name or None for each in mdp.reward_structures] or [None]:
            mdp = load(path, const=constants, reward=reward)
            if not any(
                kind in mdp.origin.text for kind in ("mdp", "dtmc", "nondet", "probabilistic")
            ):
                mdp = mdp.with_origin(replace(mdp.origin, text=f"mdp {mdp.origin.text}"))
            assert is_what_storm_builds(mdp), path
