"""All the attributes of an environment and its wrappers, as one value that can be put back.

A snapshot is made of tuples, so equal states have equal snapshots. It records which attributes
share an object. A compound value is a tuple that starts with the function that rebuilds it.
"""

import pickle
import random
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import Enum
from fractions import Fraction
from logging import Logger
from types import BuiltinFunctionType, EllipsisType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.envs.registration import EnvSpec

from verixrl.core.references import reached_from
from verixrl.simulators.draws import CONTINUOUS, Draws, Uniform, Untraceable

Snapshot = tuple[Any, ...]
Codec = tuple[Callable[[Any], Sequence[Any]], Callable[..., None]]
"""A quicker way with one class: an object's parts, and how to fill a blank object from them."""

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_ATOMS = (type(None), bool, int, float, complex, str, bytes, range, Fraction, np.dtype, type)
_CONSTANTS = (Space, EnvSpec, FunctionType, BuiltinFunctionType, ModuleType, Logger, *GENERATORS)
_LONG_TABLE_BYTES = 2000
"""A list or dictionary this long is quicker to watch for changes than to copy at every step."""


class Changed(BaseException):
    """The attribute of this name, which was taken for a constant table, is none."""


class Snapshots:
    """`shared` objects never change, and the attributes named in `changing` are no tables."""

    def __init__(
        self,
        layers: list[Any],
        shared: Iterable[object] = (),
        changing: frozenset[str] = frozenset(),
        codecs: dict[type, Codec] | None = None,
    ) -> None:
        if any(_is_slotted(type(layer)) for layer in layers):
            raise Untraceable("it keeps attributes in __slots__")
        self.layers, self.codecs = layers, codecs or {}
        self.shared = [*layers, *shared]
        self._atoms = set[type](_ATOMS)
        self._tables: list[tuple[str, object, bytes]] = []
        self._memo: dict[int, tuple[int, object]] = {}
        self._views: list[Any] = []
        self._built: list[Any] = []
        self._interned: dict[Hashable, Any] = {}
        self._learning = self._tolerant = False
        self.index()
        for name, value in (item for layer in layers for item in vars(layer).items()):
            if type(value) in (list, tuple, dict) and name not in changing:
                self._watch(name, value)
        self.index()
        self._learning = True
        self.take()
        self._learning = False

    def index(self) -> None:
        """Needed again in each process that unpickles this."""
        self._tokens = {id(each): (_shared, place) for place, each in enumerate(self.shared)}
        self._tables = [(name, table, _plain_data(table)) for name, table, _ in self._tables]
        self._in_tables = {
            id(part): name
            for name, table, _ in self._tables
            for part in reached_from(table, ends=(type, FunctionType))
            if type(part) in _CONTAINERS
        }

    def take(self) -> Snapshot:
        for name, table, data in self._tables:
            if _plain_data(table) != data:
                raise Changed(name)
        self._memo, self._views = {}, []
        taken = tuple([self._attributes(vars(layer)) for layer in self.layers])
        for part in self._in_tables.keys() & self._memo.keys() if self._tables else ():
            raise Changed(self._in_tables[part])  # A copy of the part would lose its table.
        if self._views:
            self._require_apart()
        return taken

    def restore(self, snapshot: Snapshot) -> None:
        self._built = []
        for layer, (names, values) in zip(self.layers, snapshot, strict=True):
            attributes = vars(layer)
            if len(attributes) != len(names) or tuple(attributes) != names:
                attributes.clear()
            attributes.update(zip(names, self.thaw_all(values), strict=True))

    def situation(self, frames: list[dict[str, Any]]) -> Hashable:
        """In the middle of a step: the attributes, and some frames' local variables."""
        self._tolerant = True
        try:
            return self.take(), tuple(map(self._attributes, frames))
        finally:
            self._tolerant = False

    def frozen(self, value: object) -> Hashable:
        """Something apart from the environment, such as an observation."""
        self._memo = {}
        return value if type(value) in self._atoms else self._freeze(value)

    def thawed(self, frozen: Hashable) -> Any:
        self._built = []
        return self.thaw_all([frozen])[0]

    def thaw_all(self, values: Iterable[Any]) -> list[Any]:
        return [value[0](self, value) if type(value) is tuple else value for value in values]

    def keep(self, built: Any) -> Any:
        """Objects are rebuilt in the order in which they were met."""
        self._built.append(built)
        return built

    def _attributes(self, attributes: dict[str, Any]) -> Snapshot:
        names = tuple(attributes)
        return self._interned.setdefault(names, names), self._all(attributes.values())

    def _all(self, values: Iterable[Any]) -> Snapshot:
        atoms, token, freeze = self._atoms, self._tokens.get, self._freeze
        return tuple([v if type(v) in atoms else token(id(v)) or freeze(v) for v in values])

    def _freeze(self, value: Any) -> Any:
        kind = type(value)
        if kind is tuple or kind is frozenset:
            flat = kind is tuple and self._atoms.issuperset(map(type, value))
            return _immutable, kind, value if flat else self._all(value)
        if known := self._memo.get(id(value)):
            return _again, known[0]
        usual = kind in _PLAIN or kind in _CONTAINERS or kind in self.codecs
        if not usual and (special := self._special(value)) is not NotImplemented:
            return special
        self._memo[id(value)] = len(self._memo), value  # Keeping it keeps its id from being reused.
        if kind is np.ndarray:
            if value.base is not None:
                self._views.append(value)
            if value.dtype.hasobject:
                return _objects, value.shape, self._all(value.flat)
            data = value.tobytes()
            return _array, value.dtype, value.shape, self._interned.setdefault(data, data)
        if kind in self.codecs:
            return _coded, kind, self._all(self.codecs[kind][0](value))
        if kind in _PLAIN:
            return _object, kind, *self._attributes(vars(value))
        if kind is list or kind is deque:
            return _sequence, kind, getattr(value, "maxlen", None), self._all(value)
        if kind is set:
            return _set, frozenset(self._all(value))
        if kind in _CONTAINERS:
            factory = self._all([value.default_factory] if kind is defaultdict else [])
            return _mapping, kind, factory, self._all(value), self._all(value.values())
        try:  # As `copy` does. Its parts may be shared with other attributes, unlike a pickle's.
            recipe: list[Any] = [*value.__reduce_ex__(4), None, None, None]
        except Exception:  # Each class refuses in its own way.
            raise Untraceable(
                f"its state holds a {kind.__name__}, which cannot be copied"
            ) from None
        make, arguments, state, items, pairs = recipe[:5]
        parts = self._all([make, *arguments]), self._all([state, *map(_listed, (items, pairs))])
        return _reduced, *parts

    def _special(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, (*_ATOMS, Enum, np.generic, EllipsisType, np.ufunc)):
            self._atoms.add(kind)
            return value
        if isinstance(value, Uniform):
            if not self._tolerant:
                raise Untraceable(CONTINUOUS)
            return Uniform, self._all([value.ends, value.scale, value.shift])
        if isinstance(value, (*_CONSTANTS, Draws)):
            if self._learning:
                return self._share(value)
            if isinstance(value, GENERATORS):
                raise Untraceable("it makes a random generator other than np_random")
            if isinstance(value, FunctionType) and self._tolerant:
                cells = (cell.cell_contents for cell in value.__closure__ or ())
                return value.__code__, self._all([*cells, value.__defaults__])
            if isinstance(value, FunctionType | Space) and "<locals>" in getattr(
                value, "__qualname__", "<locals>"
            ):
                raise Untraceable(f"it keeps a new {kind.__name__} in its state")
            return value
        if kind is MethodType:
            return _method, value.__func__, self._all([value.__self__])
        if isinstance(value, tuple) and hasattr(kind, "_make"):
            return _immutable, kind, self._all(value)
        if (
            hasattr(value, "__dict__")
            and kind.__basicsize__ <= _PLAIN_SIZE
            and not _is_slotted(kind)
        ):
            _PLAIN.add(kind)
        return NotImplemented

    def _share(self, value: object) -> Snapshot:
        self.shared.append(value)
        token = self._tokens[id(value)] = _shared, len(self.shared) - 1
        return token

    def _watch(self, name: str, value: object) -> None:
        if id(value) not in self._tokens and len(data := _plain_data(value)) > _LONG_TABLE_BYTES:
            self._share(value)
            self._tables.append((name, value, data))

    def _require_apart(self) -> None:
        """Copies of two arrays would no longer see each other's changes."""
        arrays = [each for _, each in self._memo.values() if type(each) is np.ndarray]
        for view in self._views:
            if any(other is not view and np.shares_memory(view, other) for other in arrays):
                raise Overlap


class Overlap(Untraceable):
    def __init__(self) -> None:
        super().__init__("two arrays in its state share memory. Keep a .copy() instead")


_CONTAINERS = {list, deque, set, dict, OrderedDict, defaultdict, np.ndarray}
_PLAIN: set[type] = set()
"""The classes met so far whose objects hold nothing but their `__dict__`."""
_PLAIN_SIZE = Snapshots.__basicsize__


def _is_slotted(kind: type) -> bool:
    return any(vars(base).get("__slots__") for base in kind.__mro__)


class _DataPickler(pickle.Pickler):
    def reducer_override(self, obj: object) -> Any:
        if isinstance(obj, np.generic | np.ndarray | np.dtype) or callable(obj):
            return NotImplemented
        raise pickle.PicklingError


def _plain_data(value: object) -> bytes:
    """Empty if it holds objects of other classes, to which other attributes may well refer."""
    parts: list[bytes] = []
    pickler = _DataPickler(_Sink(parts.append), 4)
    pickler.fast = True  # Without a memo, the bytes depend on the values alone.
    try:
        pickler.dump(value)
    except Exception:  # Each class refuses in its own way.
        return b""
    return b"".join(parts)


class _Sink:
    def __init__(self, write: Callable[[bytes], None]) -> None:
        self.write = write


def _shared(owner: Snapshots, frozen: Snapshot) -> Any:
    return owner.shared[frozen[1]]


def _again(owner: Snapshots, frozen: Snapshot) -> Any:
    return owner._built[frozen[1]]


def _immutable(owner: Snapshots, frozen: Snapshot) -> Any:
    if frozen[1] is tuple and tuple not in map(type, frozen[2]):
        return frozen[2]
    kind, items = frozen[1], owner.thaw_all(frozen[2])
    return kind(items) if kind in (tuple, frozenset) else kind._make(items)


def _method(owner: Snapshots, frozen: Snapshot) -> Any:
    return MethodType(frozen[1], *owner.thaw_all(frozen[2]))


def _array(owner: Snapshots, frozen: Snapshot) -> Any:
    return owner.keep(np.frombuffer(frozen[3], frozen[1]).reshape(frozen[2]).copy())


def _objects(owner: Snapshots, frozen: Snapshot) -> Any:
    array = owner.keep(np.empty(frozen[1], object))
    for place, item in zip(np.ndindex(frozen[1]), owner.thaw_all(frozen[2]), strict=True):
        array[place] = item
    return array


def _sequence(owner: Snapshots, frozen: Snapshot) -> Any:
    items = owner.keep([] if frozen[1] is list else deque(maxlen=frozen[2]))
    items.extend(owner.thaw_all(frozen[3]))
    return items


def _set(owner: Snapshots, frozen: Snapshot) -> Any:
    items = owner.keep(set())
    if any(type(item) is tuple and item[0] is not _immutable for item in frozen[1]):
        raise Untraceable("its state holds a set of objects, whose order cannot be kept")
    items.update(owner.thaw_all(frozen[1]))
    return items


def _mapping(owner: Snapshots, frozen: Snapshot) -> Any:
    table = owner.keep(frozen[1]())
    for factory in owner.thaw_all(frozen[2]):
        table.default_factory = factory
    table.update(zip(owner.thaw_all(frozen[3]), owner.thaw_all(frozen[4]), strict=True))
    return table


def _object(owner: Snapshots, frozen: Snapshot) -> Any:
    built = owner.keep(object.__new__(frozen[1]))
    vars(built).update(zip(frozen[2], owner.thaw_all(frozen[3]), strict=True))
    return built


def _coded(owner: Snapshots, frozen: Snapshot) -> Any:
    built = owner.keep(object.__new__(frozen[1]))
    owner.codecs[frozen[1]][1](built, *owner.thaw_all(frozen[2]))
    return built


def _reduced(owner: Snapshots, frozen: Snapshot) -> Any:
    place = len(owner._built)
    owner.keep(None)
    make, *arguments = owner.thaw_all(frozen[1])
    built = owner._built[place] = make(*arguments)
    state, items, pairs = owner.thaw_all(frozen[2])
    if state is not None and hasattr(built, "__setstate__"):
        built.__setstate__(state)
    elif state is not None:
        for attributes in state if isinstance(state, tuple) else [state]:
            for name, value in (attributes or {}).items():
                object.__setattr__(built, name, value)
    for item in items:
        built.append(item)
    for key, value in pairs:
        built[key] = value
    return built


def _listed(items: Iterable[Any] | None) -> tuple[Any, ...]:
    return tuple(items or ())
