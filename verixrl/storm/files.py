"""A PRISM or JANI file's model, built again by Storm from the user's own text."""

import json
import re
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import stormpy

from verixrl.core.arrays import owners
from verixrl.core.errors import StormError
from verixrl.core.mdp import Mdp
from verixrl.core.origins import FileOrigin
from verixrl.core.rationals import Rationals
from verixrl.prism.writing.program import COSTS, GAINS
from verixrl.storm.isolation import isolated
from verixrl.storm.outcomes import MismatchError
from verixrl.storm.rebuilt import Rebuilt, dynamics_of, mask_of, require_same
from verixrl.storm.text import build_exactly, parse

_SECONDS, _SECONDS_EACH_TRANSITION = 20, 2e-4
"""Many times what a build takes. A file that Storm misreads may have no end of states."""

# Powers lose their sign or overflow, long integers overflow, and `=>` groups to the left.
_MISREAD_ANYWHERE = re.compile(r"\b(pow|log|mod|round|trc|sgn)\b|[\^%⇒]|(?<!<)=>|(?<![\d.])\d{6}")
_FRACTION = r"/|(?<!\.)\.\d|\b\d+[eE][-+]?\d"
_EXACT_IN_PRISM = re.compile(
    r"(->|\)\s*\+|\btrue\s*\+)[^;':]*:(?=\s*(\(\s*\w+\s*'|true\b))"  # A probability.
    r"|\bconst\s+double\b[^;]*;"
)
_MODEL_TYPE = re.compile(r"\b(mdp|dtmc|nondeterministic|probabilistic)\b")
_REWARDS = re.compile(r"\brewards\b.*?\bendrewards\b", re.DOTALL)


def check_file(mdp: Mdp, origin: FileOrigin) -> bool:
    """False if Storm cannot read the file, or differs on one of a kind that it misreads."""
    budget = _SECONDS + _SECONDS_EACH_TRANSITION * len(mdp.successors)
    try:
        rebuilt = isolated(partial(_rebuilt, mdp, origin), budget=budget)
    except StormError:
        return False
    try:
        require_same(mdp, rebuilt)
    except MismatchError:
        if _may_be_misread(mdp, origin):
            return False
        raise
    return True


def _rebuilt(mdp: Mdp, origin: FileOrigin) -> Rebuilt:
    try:
        if origin.is_jani:
            document = json.loads(origin.text) | {"properties": []}
            program = stormpy.parse_jani_model_from_string(json.dumps(document))[0]
            transient = [each for each in program.global_variables if each.is_transient]
            labels = [x.name for x in transient if x.expression_variable.has_boolean_type()]
            rewards = [each.name for each in transient if each.name not in labels]
        else:
            text = _without_comments(origin.text)
            program = parse(text if _MODEL_TYPE.search(text) else f"mdp {text}")  # PRISM's default.
            labels = [each.name for each in program.labels]
            rewards = [each.name for each in program.reward_models]
        constants = {
            each.name: _constant(each.expression_variable, origin.constants.get(each.name, 0))
            for each in program.constants
            if not each.defined
        }
        model = build_exactly(stormpy.instantiate_constants(program, constants, [])[0])
    except (ValueError, TypeError) as error:
        raise StormError(str(error)) from None
    values = model.state_valuations
    variables = {each.name: each for each in values.get_all_variables()}
    if not {each.name for each in mdp.variables} <= variables.keys():
        raise StormError("Storm dropped a variable.")
    columns = [values.get_values_states(variables[each.name]) for each in mdp.variables]
    marks = {name: mask_of(model.labeling.get_states(name)) for name in [*labels, "init"]}
    starts = marks.pop("init")
    built = dynamics_of(model, origin.reward or next(iter(rewards), None))
    if origin.reward is None and rewards == [GAINS, COSTS]:
        built["rewards"] += dynamics_of(model, COSTS)["rewards"].times(Fraction(-1))
    if mdp.reward_is_cost:
        built["rewards"] = built["rewards"].times(Fraction(-1))
    valuations = np.array(columns, np.int64).T
    if mdp.rewards_goal_only or origin.goals_absorb:
        goals = set(map(tuple, mdp.valuations[mdp.labelled("goal")].tolist()))
        at_goal = np.array([tuple(row) in goals for row in valuations.tolist()])
        in_goal, sources = at_goal[built["choice_states"]], built["choice_states"]
        paid = Rationals.where(in_goal, 1 - mdp.gamma)
        built["rewards"] = paid if mdp.rewards_goal_only else built["rewards"].only(~in_goal)
        if origin.goals_absorb:
            choices = owners(built["transition_start"])
            stays, first = in_goal[choices], np.diff(choices, prepend=-1) > 0
            built["successors"] = np.where(stays, sources[choices], built["successors"])
            others = built["probabilities"].only(~stays)
            built["probabilities"] = others + Rationals.where(stays & first, 1)
    return Rebuilt(
        valuations=valuations,
        labels={name: mask for name, mask in marks.items() if name not in origin.overridden},
        starts=None if "start" in origin.overridden else starts,
        **built,
    )


def _without_comments(text: str) -> str:
    return re.sub(r"//.*", "", re.sub(r"\r\n?", "\n", text))


def _constant(variable: Any, value: object) -> Any:
    if variable.has_boolean_type():
        return str(value).lower() == "true"
    exact = Fraction(str(value))
    return int(exact) if variable.has_integer_type() else stormpy.Rational(exact)


def _may_be_misread(mdp: Mdp, origin: FileOrigin) -> bool:
    """Whether the file has anything that Storm is known to get wrong."""
    # Assigning to a variable with one value resets others, and a deadlock loses its reward.
    if any(each.low == each.high for each in mdp.variables):
        return True
    if not mdp.rewards_goal_only:
        paying = mdp.choice_states[mdp.rewards.test(bool)]
        if mdp.labelled("deadlock")[paying].any():
            return True
    # Conditions and updates are evaluated in doubles, so only integers are safe in them.
    if origin.is_jani:
        document = json.loads(origin.text) | {"properties": [], "metadata": {}}
        text = json.dumps(document, ensure_ascii=False)
        fractional = [x["name"] for x in document.get("constants", []) if x["type"] == "real"]
        rewards = [x["name"] for x in document.get("variables", []) if x["type"] == "real"]

        def without_exact_parts(part: dict[str, Any]) -> dict[str, Any]:
            is_reward = part.get("ref", part.get("name")) in rewards
            return {} if is_reward else part | {"probability": 0, "comment": 0}

        kept = json.loads(text, object_hook=without_exact_parts)
        conditions = json.dumps(kept | {"constants": []}, ensure_ascii=False)
    else:
        text = _without_comments(origin.text)
        fractional = re.findall(r"\bconst\s+double\s+(\w+)", text)
        guards = _REWARDS.sub(lambda found: re.sub(r":[^;?:]*;", ";", found[0]), text)
        conditions = _EXACT_IN_PRISM.sub(" ", guards)
    inexact = "|".join([_FRACTION, *(rf"\b{re.escape(name)}\b" for name in fractional)])
    given = " ".join(map(str, origin.constants.values()))
    return bool(_MISREAD_ANYWHERE.search(f"{text} {given}") or re.search(inexact, conditions))
