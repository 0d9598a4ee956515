"""The PRISM writer. Its text is what both PRISM and Storm read exactly."""

from verixrl.prism.writing.models import program_of
from verixrl.prism.writing.program import Program
from verixrl.prism.writing.rewrites import (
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
