"""Saving certificates, and tampering with them."""

import json
from fractions import Fraction

import pytest

from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals
from verixrl.theorems import auditor
from verixrl.theorems.auditing import save_certificate

TINY = Fraction(1, 10**30)


def saved(result, folder):
    save_certificate(result, folder / "saved.json")
    return json.loads((folder / "saved.json").read_text())


def claimed(certificate):
    return {fact.name: (fact.lower, fact.upper) for fact in auditor.audit(certificate)}


def rejection(certificate):
    with pytest.raises(auditor.UnprovenError) as caught:
        auditor.audit(certificate)
    return str(caught.value)


def vector(*values, denominator=1):
    numerators = [f"{int(value * denominator):x}" for value in values]
    exponents = [0] * len(values)
    return {"numerators": numerators, "exponents": exponents, "denominator": f"{denominator:x}"}


def claiming(certificate, name, value):
    return certificate | {"claims": [{"name": name, "lower": str(value), "upper": str(value)}]}


def uniform(mdp):
    return Policy(mdp, Rationals.constant(Fraction(1, 4), mdp.n_choices))
