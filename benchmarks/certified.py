"""Certificates of the published results, and of three options on a city map, in both checkers.

    python benchmarks/certified.py

Exit status 1 unless the Lean checker proves each published value that a certificate covers.
"""

import json
import os
import sys
import tempfile
from fractions import Fraction
from pathlib import Path

from measure import SHARED

import verixrl
from verixrl.theorems.lean import lean_checker, lean_verdicts


def published(path: Path) -> bool:
    certified, passed = 0, True
    listed = json.loads((SHARED / "data/results.json").read_text())
    for each in listed:
        model, constants, query = (
            SHARED / "data" / each["file"],
            each["constants"],
            each["property"],
        )
        try:
            verixrl.save_certificate(verixrl.check(model, query, const=constants), path)
        except verixrl.InputError as error:
            print(f"{model.name} {query}: {error}")
            passed &= "<=" in query  # A step bound.
            continue
        (statement,) = verixrl.audit(path, model, lean=True, const=constants).statements
        # Each published truth value is that of P>=1.
        truth, value = Fraction(each["published_value"]), statement.value
        proved = statement.proved_in_lean and truth in value
        print(
            f"{model.name} {constants} {query}: {statement.text}, exact={value.is_exact}, {proved=}"
        )
        certified, passed = certified + proved, passed and proved
    print(f"{certified} of {len(listed)} published results are certified")
    return passed


def city(path: Path) -> bool:
    found = verixrl.find_options(
        SHARED / "data/maps/Berlin_1_256.map", gamma="0.999", start="0,0", goal="255,255"
    )
    verixrl.save_certificate(found, path)
    before = os.times()
    (verdict,) = lean_verdicts(lean_checker(), [path.read_bytes()])
    between = os.times()
    passed = verixrl.audit(path).passed
    lean, python = sum(between[2:4]) - sum(before[2:4]), sum(os.times()[:2]) - sum(between[:2])
    print(f"{len(found.options)} options on Berlin_1_256.map, {path.stat().st_size >> 20} MiB:")
    print(f"Lean {lean:.1f} CPU s ({verdict}), Python {python:.1f} CPU s")
    return passed and verdict == (None, [])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "saved.json")
        sys.exit(not city(saved) & published(saved))
