import json
from fractions import Fraction

import pytest
import sympy

import verixrl
from tests import reference
from verixrl.corridors.closed_forms.derivation import closed_forms
from verixrl.corridors.closed_forms.functions import SLIP, ClosedForm, ranges_meeting

ROWS = ["S...", ".H..", "....", "#..G"]
GAMMA = Fraction(19, 20)


def test_a_bridge_has_the_form_that_one_derives_by_hand(write):
    bridge = write("bridge.txt", "HHH\nS.G\nHHH\n")
    option = verixrl.verify_corridor(bridge, "E").option
    forms = closed_forms(option, success="0.81")
    assert sympy.simplify(forms.success.expression - (1 - SLIP) ** 2) == 0
    assert sympy.simplify(forms.value.expression - (GAMMA * (1 - SLIP)) ** 2) == 0
    (span,) = forms.ranges
    assert 0 in span.low and Fraction(1, 10) in span.high and forms.met
    assert "success = (slip - 1)^2" in str(forms) and "0 ≤ slip ≤ 0.1" in str(forms)
    assert not closed_forms(option, success="0.82").met


@pytest.mark.parametrize("chosen_at", ["0", "0.1", "1"])
def test_forms_match_the_reference_at_other_slips(write, chosen_at):
    mdp = verixrl.load(write("map.txt", "\n".join(ROWS)), slip=chosen_at)
    option = verixrl.verify_corridor(mdp, "EE", cell_size=3).option
    forms = closed_forms(option, success="0.7")
    choices = option.local.reference.solution.choices
    afterwards = {mdp.state(state): mdp.action(choice) for state, choice in enumerate(choices)}
    for slip in map(Fraction, ["0", "1/1000", "1/7", "1/2", "9/10", "1"]):
        model, policy = reference.grid_model(ROWS, GAMMA, slip), dict(option.policy)
        success = reference.reach(model, policy, set(option.terminal))[0, 0]
        assert forms.success(slip) == success
        assert (
            forms.value(slip) == reference.alternative_value(model, GAMMA, policy, afterwards)[0, 0]
        )
        inside = any(
            (span.low.upper < slip or (span.includes_low and slip in span.low))
            and (slip < span.high.lower or (span.includes_high and slip in span.high))
            for span in forms.ranges
        )
        assert inside == (success >= Fraction(7, 10))
    written = json.loads(forms.to_json())["success"]
    assert sympy.sympify(written["expression"]).subs(SLIP, Fraction(1, 7)) == forms.success("1/7")


def test_several_starts_and_negative_rewards(write):
    scenario = write("toll.toml", 'format = 1\nreward = -1\nmap = """\nS..\nS.G\n"""\n')
    option = verixrl.verify_corridor(scenario, interior="col<2", terminal="col=2").option
    forms = closed_forms(option)
    assert forms.value("0.1") in option.value and forms.value(0) > forms.value("0.5")


def test_ranges_with_a_jump_a_touch_and_an_irrational_end():
    surplus = (SLIP - sympy.Rational(3, 4)) ** 2 * (1 - 8 * SLIP**2) * 16
    form = ClosedForm(sympy.Poly(surplus + 50), sympy.Poly(100, SLIP), (Fraction(0), Fraction(1)))
    first, touch, last = ranges_meeting(form, Fraction(1, 2))
    assert not first.includes_low and first.high.lower**2 < Fraction(1, 8) < first.high.upper**2
    assert touch.low == touch.high and Fraction(3, 4) in touch.low
    assert last.low == last.high and 1 in last.low


def test_refusals(write):
    option = verixrl.verify_corridor(
        write("open.txt", "\n".join(["S" + "." * 49] + ["." * 50] * 48 + ["." * 49 + "G"])),
        "EEEEEEEEEEEEEEES",
    ).option
    with pytest.raises(verixrl.InputError, match="limited to 130"):
        closed_forms(option)
    with pytest.raises(verixrl.InputError, match="takes slip"):
        closed_forms(option, "gamma")
    with pytest.raises(verixrl.InputError, match="at most 1"):
        closed_forms(option, success=95)
