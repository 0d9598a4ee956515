"""`check` on the 42 published results, beside a bare stormpy script that computes them exactly."""

import json
from fractions import Fraction

from measure import SHARED, line, timed


def bare(path, constants, query):
    import stormpy

    program = stormpy.parse_prism_program(path)
    parsed = stormpy.parse_property(query, program)
    program, parsed = stormpy.instantiate_constants(program, constants, parsed)
    model = stormpy.build_model[stormpy.Rational](program, parsed)
    found, start = stormpy.model_checking(model, parsed[0]), model.initial_states[0]
    if "=?" in query:
        return Fraction(str(found.get_value(start)))
    return found.get_truth_values_vector().get(start)


def row(folder, seed):
    from verixrl.checks.api import check

    ours = theirs = 0
    for each in json.loads((SHARED / "data/results.json").read_text()):
        path, constants, query = SHARED / "data" / each["file"], each["constants"], each["property"]
        seconds, found = timed(lambda: check(path, query, const=constants).value)  # noqa: B023
        ours += seconds
        seconds, truth = timed(lambda: bare(path, constants, query))  # noqa: B023
        theirs += seconds
        assert found is truth if isinstance(truth, bool) else found.lower == truth == found.upper
    line("check on the 42 published results", ours, theirs, "0.83×")
