"""Checking a parsed file against its pydantic schema, with one readable error."""

from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, PlainValidator, ValidationError

from verixrl.core.errors import InputError
from verixrl.core.rationals import proportion, rational


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


Content = TypeVar("Content", bound=Schema)


def _name(text: str) -> str:
    if not text.isidentifier():
        raise ValueError(f"{text[:40]!r} is no name: use letters, digits and _, a letter first")
    return text


Name = Annotated[str, AfterValidator(_name)]
Exact = Annotated[Fraction, PlainValidator(lambda value: rational(str(value), "it"))]
Chance = Annotated[Fraction, PlainValidator(lambda value: proportion(str(value), "it"))]


def validated(schema: type[Content], content: Any, version: int, path: Path) -> Content:
    """`content` must be a table whose `format` is `version`."""
    found = content.get("format") if isinstance(content, dict) else None
    if type(found) is not int:
        raise InputError.at(
            path, None, f"it states no format. Set format to the integer {version}."
        )
    if found != version:
        raise InputError.at(
            path,
            None,
            f"it has format {str(found)[:20]}, and this verixrl reads format {version}. "
            "Upgrade verixrl if the file is newer.",
        )
    try:
        return schema.model_validate(content)
    except ValidationError as failure:
        error = min(failure.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key = ".".join(str(part) for part in error["loc"] if part != "[key]")
    causes = {
        "extra_forbidden": "unknown key. Check its spelling, and the table that it stands under",
        "missing": "this key is missing. Add it",
    }
    cause = causes.get(error["type"], error["msg"].removeprefix("Value error, "))
    raise InputError.at(path, None, f"{key[:80]}{': ' if key else ''}{cause.rstrip('.')}.")
