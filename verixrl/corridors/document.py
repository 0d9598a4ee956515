"""The JSON documents of `options` and `verify`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from verixrl.core.mdp import Mdp
from verixrl.core.rationals import fraction_text
from verixrl.corridors.options import Option
from verixrl.corridors.text import reward_text
from verixrl.formats.documents import document, number

if TYPE_CHECKING:
    from verixrl.corridors.result import CorridorResult, OptionsResult, VerifyResult


def options_json(found: OptionsResult) -> str:
    content = {
        "epsilon": fraction_text(found.epsilon),
        "cells": found.cells,
        "situation": found.situation.value,
        "flexible": found.flexible,
        "admitting_cell_size": found.admitting_cell_size,
        "partings": [vars(parting) for parting in found.partings],
    }
    return document("options", content | _findings(found))


def verify_json(found: VerifyResult) -> str:
    in_full, forms = found.forced_exact, found.closed_forms
    extra = {"closed_forms": forms and forms.content()}
    spread = {name: number(value, in_full) for name, value in vars(found.success_range).items()}
    return document("verify", {"success_range": spread, **extra} | _findings(found))


def model_summary(model: Mdp) -> dict[str, Any]:
    return {
        "name": model.name,
        "states": model.n_states,
        "variables": [variable.name for variable in model.variables],
        "gamma": fraction_text(model.gamma),
    }


def _findings(found: CorridorResult) -> dict[str, Any]:
    in_full = found.forced_exact
    return {
        "model": model_summary(found.model),
        "reward": reward_text(found.wishes.original if found.wishes else found.model),
        "cell_size": found.cell_size,
        "time_limit": found.time_limit,
        "storm": found.storm.value,
        "storm_coverage": found.storm_coverage.value,
        "estimated": found.caveat and found.caveat.content(),
        "optimal_value": number(found.optimal_value, in_full),
        "benchmark_value": number(found.benchmark_value, in_full),
        "avoid": found.wishes and found.wishes.avoid,
        "via": found.wishes and found.wishes.via,
        "free_value": found.free_value and number(found.free_value, in_full),
        "wishes_cost": found.wishes_cost and number(found.wishes_cost, in_full),
        "agent_estimate": found.agent_estimate,
        "agent_reading": found.reference.policy and found.reference.policy.reading,
        "options": [_option(option, in_full) for option in found.options],
    }


def _option(option: Option, in_full: bool) -> dict[str, Any]:
    written = partial(number, in_full=in_full)
    return {
        "name": option.name,
        "route": option.route,
        "corridor": option.corridor,
        "description": option.description,
        "reaches_goal": option.reaches_goal and written(option.reaches_goal),
        "reaches_goal_in_time": option.reaches_goal_in_time
        and written(option.reaches_goal_in_time),
        "local_value": written(option.local_value),
        "value": written(option.value),
        "kept": option.kept and written(option.kept),
        "within_epsilon": option.within_epsilon and option.within_epsilon.value,
        "success": written(option.success),
        "safest_success": option.safest_success and written(option.safest_success),
        "simulator_success": option.simulator_success and written(option.simulator_success),
        "largest_loss": (loss := option.largest_loss)
        and {"state": loss.state, "kind": loss.kind, "chance": written(loss.chance)},
        "success_bound": written(option.success_bound),
        "tighter_bound": written(option.tighter_bound),
        "tau": option.tau,
        "falls": option.falls and written(option.falls),
        "estimate": option.estimate,
        "verified": option.verified,
        "inequalities": [
            {
                "name": each.name,
                "left": written(each.left),
                "right": written(each.right),
                "slack": written(each.slack),
                "verdict": each.verdict.value,
            }
            for each in option.inequalities
        ],
        "interior": option.interior,
        "terminal": option.terminal,
        "policy": option.policy,
        "path": option.path,
    }
