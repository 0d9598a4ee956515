"""The report of `options` and `verify`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from verixrl.corridors import programs, text
from verixrl.corridors.figure import numbers_figure
from verixrl.corridors.options import Option
from verixrl.corridors.scene import MAX_DRAWN, numbers_at, options_scene
from verixrl.prism.writing import Program, discounted, following, program_of, value_query
from verixrl.prism.writing.properties import Property, properties_text
from verixrl.solvers import Solution
from verixrl.views.figures.sheet import svg_address
from verixrl.views.report.page import Page
from verixrl.views.report.state_table import MAX_ROWS, StateTable
from verixrl.views.scenes.scene import colour

if TYPE_CHECKING:
    from verixrl.corridors.result import CorridorResult, OptionsResult, VerifyResult


_MAX_REMARKS = 4


def options_page(found: OptionsResult) -> Page:
    return _page(
        found,
        command="options",
        headline=text.options_headline(found),
        remarks=text.situation_lines(found)[:_MAX_REMARKS] + text.loss_lines(found),
        chart=svg_address(numbers_figure(found.options)) if found.options else None,
        lists_all=found.lists_all,
        success_range=None,
        closed_forms=None,
    )


def verify_page(found: VerifyResult) -> Page:
    return _page(
        found,
        command="verify",
        headline=text.verify_headline(found),
        remarks=text.loss_lines(found),
        chart=None,
        lists_all=False,
        success_range=found.success_range,
        closed_forms=found.closed_forms,
    )


def _page(found: CorridorResult, **content: object) -> Page:
    drawn = found.options[:MAX_DRAWN]
    return Page(
        package=__package__,
        template="options.html",
        name=found.model.name,
        model=found.model,
        agent=found.reference.policy,
        scene=options_scene(found) if found.model.coordinates else None,
        files=partial(_files, found),
        content={
            **content,
            "found": found,
            "drawn": drawn,
            "notes": text.notes(found)[1:],
            "colour": colour,
            "in_simulator": text.in_simulator,
            "in_time": text.in_time(found),
            "whole_value": text.whole_value(found),
            "bound_text": text.bound_text,
            "state_tables": [_most_visited(option) for option in drawn],
        },
    )


def _most_visited(option: Option) -> StateTable:
    local, mdp = option.local, option.local.reference.model
    interior = local.corridor.interior
    places = np.argsort(-local.flow.visits, kind="stable")[:MAX_ROWS]
    return StateTable(
        mdp, interior[places], numbers_at(local, places), len(interior), "expected visits"
    )


def _files(found: CorridorResult) -> dict[str, str]:
    """The problems behind the figures, each with its question and our answer."""
    reference = found.reference
    model = program_of(reference.model)
    problems: dict[str, tuple[str, Program, Callable[[Program], str], Solution]]
    problems = {"model": ("The best value", discounted(model), value_query, reference.optimum)}
    if reference.policy is not None:
        chain = discounted(program_of(reference.policy.chain()))
        problems["agent"] = "The agent's value", chain, value_query, reference.solution
    for option in found.options[:MAX_DRAWN]:
        local, name = option.local, option.name
        offered = model if local.substitute is None else following(model, local.solution.choices)
        confined = discounted(programs.local_problem(offered, local))
        chain = programs.chain_until_exit(model, local)
        problems |= {
            f"{name}-local-value": ("The local value", confined, value_query, local.solution),
            f"{name}-true-value": (
                "The true value",
                discounted(chain),
                value_query,
                local.alternative,
            ),
            f"{name}-success": (
                "The success probability",
                chain,
                programs.success_query,
                local.success,
            ),
        }
    files = {}
    for stem, (meaning, program, query, solution) in problems.items():
        question = Property(meaning, query(program), solution.mean(reference.model.initial))
        files[f"{stem}.prism"] = program.portable_text()
        files[f"{stem}.props"] = properties_text(program, f"{stem}.prism", [question])
    return files
