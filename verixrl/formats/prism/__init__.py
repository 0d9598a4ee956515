"""The PRISM writer. Its text is what both PRISM and Storm read exactly."""

from verixrl.formats.prism.models import program_of
from verixrl.formats.prism.program import Program
from verixrl.formats.prism.rewrites import (
    discounted,
    following,
    nonnegative,
    stopping_outside,
    value_query,
    with_labels,
)

__all__ = [
    "Program",
    "discounted",
    "following",
    "nonnegative",
    "program_of",
    "stopping_outside",
    "value_query",
    "with_labels",
]
