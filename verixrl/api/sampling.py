"""`sample`: estimate a finite model from a simulator."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from verixrl.agents.actors import open_actor
from verixrl.agents.loading import PolicySource, policy_path
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.progress import stage
from verixrl.core.rationals import Number, proportion, written
from verixrl.formats.documents import document
from verixrl.formats.files import write_files
from verixrl.formats.policy_tables import policy_csv
from verixrl.views.numbers import counted
from verixrl.views.tables import paragraphs, plain_text, table
from verixrl.worlds.abstractions import Abstraction, Actions, Bins, actions_of, bins_of
from verixrl.worlds.estimation import described, estimated_model
from verixrl.worlds.exploring import Sampler
from verixrl.worlds.flags import names_in
from verixrl.worlds.fresh_runs import Caveat, caveat
from verixrl.worlds.gym_making import environment, name_of, settings_of, top_level_parts
from verixrl.worlds.loading import Environment
from verixrl.worlds.recordings import Reading, Recording, Setup, read_recording
from verixrl.worlds.simulators import Detector, Simulator

SECONDS_BETWEEN_SAVES = 30
INTERRUPTED = 130
MAX_RUNS = 1_000_000

Labels = str | Mapping[str, str | Detector]
"""By name: `info.KEY`, an EXPR over the variables, or a function of the observation and info."""


@dataclass(frozen=True, repr=False, kw_only=True)
class SampleResult:
    model: Mdp
    agent: Policy | None
    """How often the agent took each action in each state."""
    caveat: Caveat
    recording: Recording
    files: tuple[Path, ...]
    interrupted: bool

    def to_json(self) -> str:
        content = {
            "states": self.model.n_states,
            "files": list(map(str, self.files)),
            "interrupted": self.interrupted,
            "estimated": self.caveat.content(),
        }
        return document("sampling", content)

    def __rich__(self) -> RenderableType:
        model, setup = self.model, self.recording.setup
        opening = self._headline()
        if self.files:
            opening += f" Wrote {' and '.join(map(str, self.files))}."
        if self.interrupted:
            opening += " Interrupted: --resume carries on from here."
        parts: list[RenderableType] = [Text(opening)]
        if setup.bins:
            seen = (len(set(column)) for column in model.valuations.T.tolist())
            rows = [
                (each.name, each.index, f"{each.low:g}", f"{each.high:g}", each.count, count)
                for each, count in zip(setup.bins, seen, strict=False)
            ]
            parts.append(table(["variable", ">entry", ">from", ">to", ">bins", ">seen"], rows))
        if any(name != str(value) for name, value in setup.actions.items()):
            values = [
                ", ".join(f"{x:g}" for x in np.ravel(each)) for each in setup.actions.values()
            ]
            parts.append(table(["action", "value"], zip(setup.actions, values, strict=True)))
        labels = [
            (
                name,
                f"{mask[:-1].sum():,}" if mask[:-1].any() else "never seen",
                "yes" * int(mask[-1]),
            )
            for name, mask in model.labels.items()
            if name != "unvisited"
        ]
        parts.append(table(["label", ">states", "assumed where unvisited"], labels))
        return paragraphs([*parts, Text(str(self.caveat))])

    def __str__(self) -> str:
        return plain_text(self)

    def __repr__(self) -> str:
        return f"<SampleResult {self._headline()}>"

    def _headline(self) -> str:
        return (
            f"{self.model.name}: {counted(self.model.n_states, 'state')}, estimated from "
            f"{counted(len(self.recording.starts), 'episode')}."
        )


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
    """Count at least `steps` transitions between bins, or between the values of `abstraction`.

    Each action is held for `hold` steps of the simulator. `policy` is recorded, by its likeliest
    action unless `sampled`, and then plays `runs` fresh episodes. `output` is saved as the work
    goes on; after Ctrl-C the result holds what was counted so far, and `resume` continues it.
    """
    for flag, value, least, most in (
        ("steps", steps, 1, 2**39),
        ("runs", runs, 1, MAX_RUNS),
        ("hold", hold, 1, 2**20),
        ("episode-steps", episode_steps, 1, 2**30),
        ("seed", seed, 0, 2**63),
    ):
        if not isinstance(value, int) or not least <= value <= most:
            raise InputError(f"--{flag} must be an integer from {least} to {most:,}, not {value}.")
    path = _output_path(output, resume)
    if not (isinstance(simulator, Environment) or str(simulator).startswith("gym:")):
        raise InputError(f"sample needs gym:ID or an environment, not {str(simulator)[:60]!r}.")
    if bins is not None and abstraction is not None:
        raise InputError("pass bins or an abstraction, not both.")
    settings = settings_of(const)
    measured, detectors, defined = _sorted_labels(labels)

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
            unsafe=_unsafe(unsafe, [*measured, *defined]),
            coordinates=names[:2]
            if coordinates is None
            else names_in(coordinates, "--coordinates"),
        )
        described(setup, reading, np.ones((1, len(setup.columns)), int))  # Fail before the work.
        sampler = Sampler(
            Simulator(env, setup, abstraction, detectors),
            None if policy is None else open_actor(policy, env, sampled=sampled),
            _earlier(path, setup) if path and resume else None,
        )

        def save() -> None:
            if path and sampler.moves:
                write_files(
                    {path: sampler.recording(reading, runs).to_json()}, [policy_path(policy)]
                )

        interrupted = _gather(sampler, steps, runs, save)

    @contextmanager
    def connect() -> Iterator[Simulator]:
        with environment(simulator, settings) as again:
            yield Simulator(again, setup, abstraction, detectors)

    recording = sampler.recording(reading, runs)
    model = estimated_model(
        recording,
        path.stem if path else setup.simulator,
        None if interrupted else connect,
        "Resume the sampling to get fresh runs." if interrupted else "",
    )
    model = replace(model, source=path)
    shares = model.estimate and model.estimate.agent
    agent = Policy(model, shares) if shares else None
    files = [path] if path else []
    if path and agent:
        files.append(path.with_suffix(".policy.csv"))
        write_files({files[1]: policy_csv(agent)}, [policy_path(policy)])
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


def _gather(sampler: Sampler, steps: int, runs: int, save: Callable[[], None]) -> bool:
    """Whether it was interrupted. Fresh runs keep pace, so that a part is of use by itself."""
    saved, actor = time.monotonic(), sampler.actor
    try:
        with stage("Sampling", steps) as advance:
            advance(sampler.steps)
            while (before := sampler.steps) < steps:
                sampler.count_episode()
                advance(sampler.steps - before)
                while actor and len(sampler.runs) < runs * min(sampler.steps / steps, 1):
                    sampler.run_agent(actor)
                if time.monotonic() > saved + SECONDS_BETWEEN_SAVES:
                    save()
                    saved = time.monotonic()
            while actor and len(sampler.runs) < runs:
                sampler.run_agent(actor)
    except (KeyboardInterrupt, SystemExit) as stop:
        # The command line turns Ctrl-C into an exit with this status.
        if not sampler.moves or getattr(stop, "code", INTERRUPTED) != INTERRUPTED:
            raise
        return True
    finally:
        save()
    return False


def _output_path(output: str | os.PathLike[str] | None, resume: bool) -> Path | None:
    if output is None:
        if resume:
            raise InputError("resume needs the output file to carry on from.")
        return None
    path = Path(output)
    if path.suffix.lower() != ".json":
        raise InputError.at(path, None, "a sampled model needs the suffix .json.")
    if not os.access(path.parent, os.W_OK) or path.is_dir():
        raise InputError.at(path, None, "cannot be written. Check that its folder is writable.")
    return path


def _earlier(path: Path, setup: Setup) -> Recording | None:
    if not path.exists():
        return None
    earlier = read_recording(path)
    for (name, theirs), (_, ours) in zip(earlier.setup, setup, strict=True):
        if json.dumps(theirs, default=dict) != json.dumps(ours, default=dict):
            raise InputError.at(
                path, None, f"it was sampled with other {name}. Repeat its flags, or drop --resume."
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


def _sorted_labels(
    labels: Labels | None,
) -> tuple[dict[str, str | None], dict[str, Detector], dict[str, str]]:
    """Those measured in the simulator, the functions among them, and the expressions."""
    pairs: list[tuple[str, str | Detector]]
    if isinstance(labels, str):
        parts = (part.partition("=") for part in top_level_parts(labels))
        pairs = [(name.strip(), text.strip() or f"info.{name.strip()}") for name, _, text in parts]
    else:
        pairs = list((labels or {}).items())
    if pairs:
        names_in([name for name, _ in pairs], "--labels")
    measured: dict[str, str | None] = {}
    detectors, defined = {}, {}
    for name, meaning in pairs:
        if not isinstance(meaning, str):
            measured[name], detectors[name] = None, meaning
        elif meaning.startswith("info."):
            measured[name] = meaning.removeprefix("info.")
        else:
            defined[name] = meaning
    return measured, detectors, defined


def _unsafe(unsafe: str | Sequence[str] | None, labels: list[str]) -> list[str]:
    if unsafe is not None:
        return names_in(unsafe, "--unsafe") if unsafe else []
    if labels and "goal" not in labels:
        raise InputError(
            "which labels are unsafe? Name the wanted one goal, and the rest are; or list them "
            "with --unsafe, which may be empty."
        )
    return [label for label in labels if label != "goal"]
