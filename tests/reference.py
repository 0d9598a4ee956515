"""A plain implementation of the definitions, in fractions and dictionaries. It imports no solver.

A model is {state: {action: (reward, {successor: probability})}}.
"""

from fractions import Fraction
from itertools import product

STEPS = {"north": (-1, 0), "south": (1, 0), "east": (0, 1), "west": (0, -1)}


def grid_model(rows, gamma, slip):
    tiles = {
        (r, c): tile for r, row in enumerate(rows) for c, tile in enumerate(row) if tile != "#"
    }
    model = {}
    for (r, c), tile in tiles.items():
        model[r, c] = {}
        for action, (down, right) in STEPS.items():
            outcomes = {}
            for (dr, dc), chance in (
                ((down, right), 1 - slip),
                ((right, down), slip / 2),
                ((-right, -down), slip / 2),
            ):
                moves = tile not in "GH" and (r + dr, c + dc) in tiles
                target = (r + dr, c + dc) if moves else (r, c)
                if chance:
                    outcomes[target] = outcomes.get(target, 0) + chance
            model[r, c][action] = (1 - gamma if tile == "G" else Fraction(0), outcomes)
    return model


def evaluate(model, policy, gamma, payoff=lambda state: 0):
    """The values of a policy on the states that it covers, by eliminating one state at a time."""
    rows = {}
    for state, action in policy.items():
        reward, outcomes = model[state][action]
        rows[state] = {t: gamma * p for t, p in outcomes.items() if t in policy}
        leaving = sum(gamma * p * payoff(t) for t, p in outcomes.items() if t not in policy)
        rows[state][None] = Fraction(reward + leaving)
    for state, row in rows.items():
        loop = row.pop(state, 0)
        for target in row:
            row[target] = row[target] / (1 - loop) if loop != 1 else 0  # Trapped for ever.
        for other in rows.values():
            if weight := other.pop(state, 0):
                for target, value in row.items():
                    other[target] = other.get(target, 0) + weight * value
    return {state: row[None] for state, row in rows.items()}


def optimal(model, gamma, live=None, payoff=lambda state: 0):
    """Discounted optimal values and a policy, by policy iteration."""
    policy = {state: next(iter(model[state])) for state in (model if live is None else live)}
    while True:
        values = evaluate(model, policy, gamma, payoff)
        better = {}
        for state in policy:
            worth = {
                action: reward
                + gamma * sum(p * (values[t] if t in policy else payoff(t)) for t, p in to.items())
                for action, (reward, to) in model[state].items()
            }
            if max(worth.values()) > values[state]:
                better[state] = max(worth, key=worth.get)
        if not better:
            return values, policy
        policy |= better


def unrewarded(model):
    return {s: {a: (0, to) for a, (_, to) in choices.items()} for s, choices in model.items()}


def reach(model, policy, wanted):
    return evaluate(unrewarded(model), policy, 1, lambda state: int(state in wanted))


def extreme_reach(model, live, wanted, best):
    """The largest (`best` is max) or least probability, by trying every policy."""
    results = [
        reach(model, dict(zip(live, actions, strict=True)), wanted)
        for actions in product(*(model[state] for state in live))
    ]
    return {state: best(result[state] for result in results) for state in live}


def long_run(model, policy):
    """A policy's reward per step: each recurrent state's is that of a round trip from it."""
    ahead = {}
    for state in model:
        seen = ahead[state] = [state]
        for each in seen:
            seen += [target for target in model[each][policy[each]][1] if target not in seen]
    gains, timed = {}, {s: {a: (1, to) for a, (_, to) in model[s].items()} for s in model}
    for state in (s for s in model if all(s in ahead[target] for target in ahead[s])):
        away, trip = {s: policy[s] for s in ahead[state] if s != state}, []
        for paying in (model, timed):
            (reward, to), back = paying[state][policy[state]], evaluate(paying, away, 1)
            trip.append(Fraction(reward) + sum(p * back.get(t, 0) for t, p in to.items()))
        gains[state] = trip[0] / trip[1]
    passing = {state: policy[state] for state in model if state not in gains}
    return gains | evaluate(unrewarded(model), passing, 1, gains.get)


def reward_until(model, policy, target):
    """Infinite, as in PRISM, where the target may be missed."""
    live = {state: action for state, action in policy.items() if state not in target}
    sure = {state for state, p in reach(model, live, target).items() if p == 1}
    values = evaluate(model, {state: live[state] for state in sure}, 1)
    return [0 if state in target else values.get(state, float("inf")) for state in model]


def alternative_value(model, gamma, local_policy, benchmark_policy):
    """Definition 13, evaluated on the whole augmented model."""
    augmented, policy = {}, {}
    for state, switched in product(model, (False, True)):
        if switched or state in local_policy:
            action = (benchmark_policy if switched else local_policy)[state]
            reward, outcomes = model[state][action]
            onward = {(t, switched or t not in local_policy): p for t, p in outcomes.items()}
            augmented[state, switched], policy[state, switched] = {action: (reward, onward)}, action
    values = evaluate(augmented, policy, gamma)
    return {state: values[state, False] for state in local_policy}


def corridor(rows, start, route, size):
    """The interior and terminal set of a route, and its cells; None if it leaves the map."""
    k, shape = size - 1, (len(rows), len(rows[0]))
    last = [max(0, (extent - 2) // k) for extent in shape]
    directions = {name[0].upper(): step for name, step in STEPS.items()}
    cells = [(min(start[0] // k, last[0]), min(start[1] // k, last[1]))]
    for letter in route[:-1]:
        cells.append(tuple(a + b for a, b in zip(cells[-1], directions[letter], strict=True)))
        if not all(0 <= index <= most for index, most in zip(cells[-1], last, strict=True)):
            return None

    def spans(cell):
        return [range(i * k, min(i * k + k + 1, n)) for i, n in zip(cell, shape, strict=True)]

    tiles = {t for cell in cells for t in product(*spans(cell)) if rows[t[0]][t[1]] != "#"}
    down, across = spans(cells[-1])
    edge = {
        "N": product(down[:1], across),
        "S": product(down[-1:], across),
        "W": product(down, across[:1]),
        "E": product(down, across[-1:]),
    }[route[-1]]
    terminal = (set(edge) & tiles) | {t for t in tiles if rows[t[0]][t[1]] == "G"}
    goals = {(r, c) for r, row in enumerate(rows) for c, tile in enumerate(row) if tile == "G"}
    alive = list(goals)
    for row, col in alive:
        for r, c in ((row + down, col + across) for down, across in STEPS.values()):
            on_map = 0 <= r < shape[0] and 0 <= c < shape[1]
            if on_map and rows[r][c] not in "#H" and (r, c) not in alive:
                alive.append((r, c))
    terminal &= set(alive) if goals else terminal
    return tiles - terminal, terminal, cells
