"""An `Mdp` from traced states and steps."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
from gymnasium.spaces import Discrete

from verixrl.core.arrays import Ints
from verixrl.core.assembly import assemble
from verixrl.core.errors import InputError
from verixrl.core.floats import recovered
from verixrl.core.interface import Interface
from verixrl.core.mdp import Mdp, row_keys
from verixrl.core.names import identifier
from verixrl.core.states import Variable
from verixrl.core.terms import Term, constant
from verixrl.simulators.branching import Arrival, Brancher
from verixrl.simulators.draws import Chance, Untraceable
from verixrl.simulators.gym_making import name_of
from verixrl.simulators.live import interface_of
from verixrl.simulators.state_graph import Row, StateGraph

ADDED_VARIABLES = ("done", "step", "variant")
"""Those that tracing adds, which a live environment does not show."""
_DEDUCTION = "Success pays 1 here, without MiniGrid's deduction for the steps taken."
_ASSUMPTION = (
    "This takes `variables` to hold all that matters in a state, as the steps tried bear out."
)


def traced_model(
    graph: StateGraph,
    states: Sequence[Arrival],
    rows: Mapping[tuple[int, int], Row],
    initial: Mapping[int, Chance],
) -> tuple[Mdp, Ints]:
    """The model, and each state's number in it. A state with no row stays where it is, unpaid."""
    brancher = graph.brancher
    meaning, env, n = brancher.meaning, brancher.env, len(states)
    variables, valuations, constants = _variables(brancher, states)
    order = np.argsort(row_keys(valuations))
    number = np.argsort(order)
    states = [states[place] for place in order.tolist()]
    acting = {state for (state, _), row in rows.items() if row}
    stays = [
        (s, a, s, 0, 1) for s in range(n) if s not in acting for a in range(len(meaning.actions))
    ]
    steps = [(*pair, *outcome, p) for pair, row in rows.items() for outcome, p in row.items()]
    *integers, rewards, chances = zip(*steps, *stays, strict=True)
    sources, actions, successors = np.array(integers)
    labels = {
        name: np.array([name in state.sight.labels for state in states])
        for name in dict.fromkeys(name for names in graph.label_names for name in names)
    }
    for name in meaning.tests.keys() - labels.keys():
        raise InputError(f"no step's info has the key that the label {name} reads. Check `labels`.")
    interface = _interface(brancher, states)
    numbers = {}
    if isinstance(space := env.observation_space, Discrete) and not space.start:
        seen = np.array([*interface.observations, -1], int)[interface.shown]
        numbers = {"observations": seen, "observation_count": int(space.n)}
    names = {variable.name for variable in variables}
    planes = (meaning.coordinates, ("row", "col"), ("y", "x"))
    fields = assemble(
        number[sources],
        actions,
        number[successors],
        recovered(np.array(chances, object), "a probability"),
        recovered(np.array(rewards, object), "a reward"),
        name=name_of(env),
        actions=meaning.actions,
        variables=variables,
        valuations=valuations[order],
        definitions=constants,
        labels=labels,
        wordings={x: words for x, words in meaning.wordings.items() if x not in meaning.tests},
        initial=dict(sorted((int(number[s]), Fraction(p)) for s, p in initial.items())),
        coordinates=next((axes for axes in planes if axes and names >= set(axes)), ()),
        interface=interface,
        **numbers,
    )
    return Mdp(**fields), number


def _interface(brancher: Brancher, states: Sequence[Arrival]) -> Interface:
    env, places = brancher.env, dict[Hashable, int]()
    sights = [state.sight for state in states]
    shown = [-1 if s.over else places.setdefault(s.observation, len(places)) for s in sights]
    masks, free = None, bytes([1] * len(brancher.meaning.actions))
    if any(sight.mask is not None for sight in sights):
        if any(len(sight.mask or free) != len(free) for sight in sights):
            raise Untraceable(f"its action mask must have {len(free)} entries")
        masks = np.frombuffer(b"".join(s.mask or free for s in sights), bool).reshape(-1, len(free))
    observations = list(map(brancher.snapshots.thawed, places))
    interface = interface_of(env, observations, np.array(shown), masks)
    notes = [_DEDUCTION] * (brancher.deducts and interface.time_limit is not None)
    return replace(
        interface,
        has_clock=brancher.clocked,
        reward_notes=tuple(notes),
        notes=(_ASSUMPTION,) * (brancher.meaning.naming is not None),
    )


def _variables(
    brancher: Brancher, states: Sequence[Arrival]
) -> tuple[tuple[Variable, ...], Ints, dict[str, Term]]:
    """Those that change, and the rest as constants. More are added until the states differ."""
    meaning, rows = brancher.meaning, [dict(state.sight.variables) for state in states]
    columns, constants = {}, {}
    for name in dict.fromkeys(name for row in rows for name in row):
        boolean = all(isinstance(row.get(name, False), bool) for row in rows)
        column = np.array([row.get(name, False if boolean else -1) for row in rows])
        if meaning.naming or name in meaning.fixed or (column != column[0]).any():
            columns[name] = column
        else:
            constants[name] = constant(column[0].item())

    def repeats(*more: Ints) -> Ints:
        """For each state, how many earlier ones have its values."""
        keys = row_keys(np.column_stack([np.zeros(len(rows), int), *columns.values(), *more]))
        order = np.argsort(keys, kind="stable")
        return (np.arange(len(keys)) - np.searchsorted(keys[order], keys[order]))[np.argsort(order)]

    def add(name: str, column: Ints) -> None:
        if np.count_nonzero(repeats(column)) < np.count_nonzero(repeats()):
            columns[identifier(name, [*columns, *constants])] = column

    add("done", np.array([state.sight.over for state in states]))
    add("step", np.array([state.steps for state in states]))
    add("variant", repeats())
    columns = columns or {"state": np.zeros(1, int)}
    variables = tuple(
        Variable(name, 0, 1, True)
        if c.dtype == bool
        else Variable(name, int(c.min()), int(c.max()))
        for name, c in columns.items()
    )
    return variables, np.column_stack(list(columns.values())).astype(np.int64), constants
