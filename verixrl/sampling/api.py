"""`sample`: estimate a finite model from a simulator."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from verixrl.agents.loading import PolicySource, function_hash, open_agent
from verixrl.agents.orders import ActionOrder, in_order, require_no_order
from verixrl.core.agent import Adapter
from verixrl.core.errors import InputError
from verixrl.core.interface import Spaces
from verixrl.core.lists import names_in
from verixrl.core.policy import Policy
from verixrl.core.rationals import Number, proportion, written
from verixrl.formats.files import not_ours, output_path, policy_path, read_text, write_files
from verixrl.formats.policy_tables import policy_csv
from verixrl.formats.sheets import listing
from verixrl.sampling.result import SampleResult
from verixrl.simulators.abstractions import Abstraction, Actions, Bins, actions_of, bins_of
from verixrl.simulators.estimation import described, estimated_model
from verixrl.simulators.exploring import Sampler, gather
from verixrl.simulators.fresh_runs import caveat
from verixrl.simulators.gym_making import environment, name_of, settings_of
from verixrl.simulators.labelling import Labels, sorted_labels, unsafe_labels
from verixrl.simulators.recordings import Reading, Recording, Setup, read_recording
from verixrl.simulators.stepping import Simulator
from verixrl.worlds.loading import Environment

MAX_RUNS = 1_000_000

_TABLE = ".policy.csv"


def sample(
    simulator: str | Environment,
    output: str | os.PathLike[str] | None = None,
    *,
    bins: Bins | None = None,
    abstraction: Abstraction | None = None,
    actions: Actions | None = None,
    labels: Labels | None = None,
    unsafe: str | Sequence[str] | None = None,
    policy: PolicySource | None = None,
    action_order: str | Sequence[str] | None = None,
    sampled: bool = False,
    steps: int = 100_000,
    runs: int = 500,
    hold: int = 1,
    episode_steps: int = 1_000,
    seed: int = 0,
    resume: bool = False,
    gamma: Number = "0.95",
    const: str | Mapping[str, Any] | None = None,
    coordinates: str | Sequence[str] | None = None,
) -> SampleResult:
    """Estimate a finite model from a simulator.

    A state is its bins, the labels read from the simulator, and `terminated`, so a bin that a
    hazard partly covers becomes two states. A label read from `info` holds if it did after any of
    the `hold` steps. Terminated states absorb and pay nothing. Truncation ends an episode, but not
    the model's run.

    - Half the steps are in episodes that the agent plays alone; each of its actions counts as the
        nearest of the model's. In the other half, and in all without an agent, an explorer that
        seeks the least tried state-action pairs takes a fifth, half or all of the steps.
    - Where the agent's episodes give 20 counts or more, the explorer's are set aside. It enters a
        bin at other points than the agent does, which would bias the model.
    - Probabilities are frequencies, rounded to millionths. A reward is a mean, to six digits.
    - The agent's table holds how often it chose each action in each state. It is asked at every
        step, so the table also covers states that only the explorer reaches.
    - A pair that was never tried leads to one absorbing state with the label `unvisited`. For
        `options`, `explain` and exports that is the worst case: it has every unsafe label, is no
        goal, and pays the worst reward seen (at most 0) for ever.

    The file holds the setup, the states, the counts and the agent's own runs, and no code. It is
    saved whole every 30 seconds, on Ctrl-C (the result then has `interrupted` set), and when the
    simulator raises. `resume` carries on until `steps` are counted, so it also extends a finished
    sample. A resumed sample is seeded, but is not the one that an unbroken run gives.

    On the sampled model a function is shown the bins, so the recorded function is refused there:
    pass the result's `agent`. Functions cannot be stored, so after an `abstraction` or a label that
    is one, use the result's `model`.

    Args:
        simulator: `gym:ID`, or a Gymnasium environment.
        output: A .json file, which is saved as the work goes on.
        bins: How to cut each entry of the observation.
        abstraction: Instead of bins, a function from the observation and `info` to named integers.
        actions: The values to use from a continuous action space.
        labels: By name: `info.KEY`, a condition, or a function of the observation and `info`.
        unsafe: The labels that are assumed where nothing was seen; by default, all but `goal`.
        policy: An agent to record, which then plays `runs` fresh episodes.
        action_order: The actions of the agent's columns or numbers, if not in the model's order.
        sampled: Draw the agent's actions, instead of taking its likeliest.
        steps: The least number of transitions to count.
        runs: How many fresh runs to set beside each later result.
        hold: The simulator's steps in one transition.
        episode_steps: The most transitions in one episode.
        seed: The same seed gives the same model.
        resume: Add to the counts in `output`.
        gamma: The model's discount.
        const: The environment's keyword arguments.
        coordinates: The variables that place a state in space.

    Returns:
        The model and the recorded agent. After Ctrl-C, they hold what was counted so far.

    Raises:
        InputError: If an input is wrong, or the environment cannot be made.

    Examples:
        >>> verixrl.sample("gym:MountainCar-v0", bins=4, steps=500, runs=1).model.actions
        ('0', '1', '2')
    """
    for flag, value, least, most in (
        ("steps", steps, 1, 2**39),
        ("runs", runs, 1, MAX_RUNS),
        ("hold", hold, 1, 2**20),
        ("episode_steps", episode_steps, 1, 2**30),
        ("seed", seed, 0, 2**63),
    ):
        if not isinstance(value, int) or not least <= value <= most:
            raise InputError(f"`{flag}` must be an integer from {least} to {most:,}, not {value}.")
    if resume and output is None:
        raise InputError("resume needs the output file to carry on from.")
    path = None if output is None else output_path(output, (".json",))
    if policy is None:
        require_no_order(action_order)
    elif path:
        _require_own_table(path)
    if not (isinstance(simulator, Environment) or str(simulator).startswith("gym:")):
        raise InputError(f"sample needs gym:ID or an environment, not {str(simulator)[:60]!r}.")
    if bins is not None and abstraction is not None:
        raise InputError("pass bins or an abstraction, not both.")
    settings = settings_of(const)
    measured, detectors, defined = sorted_labels(labels)

    with environment(simulator, settings) as env:
        binned = None if abstraction else bins_of(bins, env.observation_space)
        names = (
            _variables(abstraction, env, seed) if abstraction else [b.name for b in binned or ()]
        )
        setup = Setup(
            simulator=simulator.removeprefix("gym:")
            if isinstance(simulator, str)
            else name_of(env),
            settings=_storable(settings) if isinstance(simulator, str) else None,
            bins=binned,
            variables=names,
            measured=measured,
            actions=actions_of(actions, env.action_space),
            hold=hold,
            episode_steps=episode_steps,
            seed=seed,
            has_agent=policy is not None,
        )
        reading = Reading(
            gamma=written(proportion(gamma, "gamma", below_one=True)),
            defined=defined,
            unsafe=unsafe_labels(unsafe, [*measured, *defined]),
            coordinates=names[:2]
            if coordinates is None
            else names_in(coordinates, "`coordinates`"),
        )
        described(setup, reading, np.ones((1, len(setup.columns)), int))  # Fail before the work.
        sampler = Sampler(
            Simulator(env, setup, abstraction, detectors),
            None if policy is None else _agent(policy, env, setup, sampled, action_order),
            _earlier(path, setup) if path and resume else None,
        )

        def counted() -> Recording:
            known = {"agent_function": None if policy is None else function_hash(policy)}
            return sampler.recording(reading, runs).model_copy(update=known)

        def save() -> None:
            if path and sampler.moves:
                recording = counted()
                texts = {path: recording.to_json()} | _agent_table(path, recording)
                write_files(texts, [policy_path(policy)])

        interrupted = gather(sampler, steps, runs, save)

    @contextmanager
    def connect() -> Iterator[Simulator]:
        with environment(simulator, settings) as again:
            yield Simulator(again, setup, abstraction, detectors)

    recording = counted()
    model = estimated_model(
        recording,
        path.stem if path else setup.simulator,
        None if interrupted else connect,
        "Resume the sampling to get fresh runs." if interrupted else "",
    )
    model = replace(model, source=path)
    shares = model.estimate and model.estimate.agent
    meaning = "its actions as they are"
    if action_order is not None:
        meaning = f"its actions in the order {listing(in_order(model, action_order).actions)}"
    how = f"The agent was run on raw observations, with {meaning}."
    agent = Policy(model, shares, reading=how) if shares else None
    files = [path] if path else []
    if path and agent:
        files.append(path.with_suffix(_TABLE))
    note = caveat(model)
    assert note
    return SampleResult(
        model=model,
        agent=agent,
        caveat=note,
        recording=recording,
        files=tuple(files),
        interrupted=interrupted,
    )


def _agent(
    source: PolicySource, env: Any, setup: Setup, sampled: bool, order: ActionOrder
) -> Adapter:
    """The model's names serve for a Discrete space if each of its actions has one."""
    names = None
    if getattr(env.action_space, "n", None) == len(setup.actions):
        names = sorted(setup.actions, key=setup.actions.__getitem__)
    spaces = Spaces(env.observation_space, env.action_space)
    return open_agent(source, spaces, sampled=sampled, action_order=order, actions=names)


def _earlier(path: Path, setup: Setup) -> Recording | None:
    if not path.exists():
        return None
    earlier = read_recording(path)
    for (name, theirs), (_, ours) in zip(earlier.setup, setup, strict=True):
        if json.dumps(theirs, default=dict) != json.dumps(ours, default=dict):
            raise InputError.at(
                path, None, f"it was sampled with other {name}. Repeat its flags, or drop `resume`."
            )
    return earlier


def _storable(settings: dict[str, Any]) -> dict[str, Any] | None:
    try:
        stored: dict[str, Any] = json.loads(json.dumps(settings, allow_nan=False))
    except (TypeError, ValueError):
        return None
    return stored


def _variables(abstraction: Abstraction, env: Any, seed: int) -> list[str]:
    values = abstraction(*env.reset(seed=seed))
    if not isinstance(values, Mapping) or not values:
        raise InputError(f"the abstraction must give a dictionary of integers, not {values!r}.")
    return names_in(list(values), "the abstraction")


def _agent_table(path: Path, recording: Recording) -> dict[Path, str]:
    """The table that goes beside a sampled model, if an agent was recorded."""
    if not recording.setup.has_agent:
        return {}
    model = estimated_model(recording, path.stem, None, "")
    shares = model.estimate and model.estimate.agent
    return {path.with_suffix(_TABLE): policy_csv(Policy(model, shares))} if shares else {}


def _require_own_table(path: Path) -> None:
    """CSV has no comments to sign. A table is ours if it is the agent of the model beside it."""
    if (table := path.with_suffix(_TABLE)).exists():
        with suppress(InputError):
            if _agent_table(path, read_recording(path)) == {table: read_text(table)}:
                return
        raise not_ours(table)
