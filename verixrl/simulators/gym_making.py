"""Making the environment that `gym:ID` and its keyword arguments name."""

import ast
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from verixrl.core.errors import InputError
from verixrl.core.lists import top_level_parts

MAX_SETTINGS_LENGTH = 1_000_000

_WORDS = {"true": True, "false": False, "none": None, "null": None}


def settings_of(const: str | Mapping[str, Any] | None, flag: str = "`const`") -> dict[str, Any]:
    """Read `map_name=8x8,is_slippery=false,desc=["SF","HG"]`. Nothing in it is executed."""
    if not isinstance(const, str):
        return dict(const or {})
    if len(const) > MAX_SETTINGS_LENGTH:
        raise InputError(f"{flag} is limited to {MAX_SETTINGS_LENGTH:,} characters.")
    settings = {}
    for entry in top_level_parts(const):
        key, _, text = (part.strip() for part in entry.partition("="))
        if not key.isidentifier() or not text or key in settings:
            raise InputError(
                f"{flag} needs NAME=VALUE once for each name, as in map_name=8x8,"
                f"is_slippery=false; found {entry[:40]!r}."
            )
        settings[key] = _value(f"{flag} {key}", text)
    return settings


def arguments_of(text: str, flag: str) -> tuple[list[Any], dict[str, Any]]:
    """Read `2, padding_type=zero` as `settings_of` does."""
    parts = top_level_parts(text) if text.strip() else []
    named = [
        part for part in parts if part.partition("=")[0].strip().isidentifier() and "=" in part
    ]
    positional = [
        _value(flag, part.strip()) for part in parts if part.strip() and part not in named
    ]
    return positional, settings_of(",".join(named) or None, flag)


def require_gymnasium() -> None:
    if not find_spec("gymnasium"):
        raise InputError("gym:ID needs Gymnasium. Run: pip install gymnasium")


@contextmanager
def environment(source: Any, settings: Mapping[str, Any]) -> Iterator[Any]:
    """An environment that is made here is closed afterwards; the caller's own is left open."""
    if not isinstance(source, str):
        if settings:
            raise InputError("`const` cannot apply to a live environment. Pass it to make().")
        if hasattr(source, "num_envs"):
            raise InputError("this is a vector of environments. Pass a single one.")
        yield source
        return
    env = _make(source.removeprefix("gym:"), settings)
    try:
        yield env
    finally:
        env.close()


def name_of(env: Any) -> str:
    spec = getattr(env.unwrapped, "spec", None)
    return str(spec.id if spec else type(env.unwrapped).__name__)


def is_registered(name: str) -> bool:
    if not find_spec("gymnasium"):
        return False
    from gymnasium.envs.registration import registry

    return name.startswith("verixrl/") or name in {*registry, *(x.name for x in registry.values())}


def _make(name: str, settings: Mapping[str, Any]) -> Any:
    require_gymnasium()
    import gymnasium

    if name.startswith(("MiniGrid-", "BabyAI-")):
        if not find_spec("minigrid"):
            raise InputError(f"gym:{name} needs MiniGrid. Run: pip install minigrid")
        name = f"minigrid:{name}"
    if name.startswith("verixrl/"):
        name = f"verixrl.worlds.environments:{name}"
    try:
        with warnings.catch_warnings(action="ignore"):
            return gymnasium.make(name, **settings)
    except Exception as error:  # A constructor raises what it likes at arguments that it dislikes.
        cause = str(error).partition(" was raised from the environment creator")[0].rstrip(".")
        raise InputError(
            f"gym:{name} cannot be made: {type(error).__name__}: {cause[:300]}. Check the ID and "
            "`const`; write gym:MODULE:ID if a module must be imported to register it."
        ) from None


def _value(place: str, text: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval")
        return ast.literal_eval(_BareWords().visit(tree))
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError, MemoryError):
        if text[0] in "([{\"'":
            raise InputError(
                f"{place}: {text[:40]!r} is not a list, table or quoted text. "
                "Close its brackets and quotes."
            ) from None
        return text


class _BareWords(ast.NodeTransformer):
    """Lets a literal hold true, false, bare words and fractions, as people type them."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(_WORDS.get(node.id.lower(), node.id))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        if not isinstance(node.op, ast.Div):
            return node
        return ast.Constant(ast.literal_eval(node.left) / ast.literal_eval(node.right))
