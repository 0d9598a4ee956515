"""A stand-in for `np_random` that follows every outcome of every draw, with exact probabilities.

The code under study is run once for each sequence of outcomes. A `while` loop that draws until it
likes the result has endless sequences, but comes back to the same few situations; those are the
nodes of a small Markov chain, which is solved.
"""

import math
import operator
import sys
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, MutableSequence, Sequence
from fractions import Fraction
from functools import lru_cache, partialmethod
from itertools import accumulate, pairwise
from types import FrameType
from typing import Any, NoReturn, TypeVar

import numpy as np

from verixrl.core.floats import ROUNDING, distributions, recovered
from verixrl.simulators.loops import Loops

Found = TypeVar("Found", bound=Hashable)
Chance = Fraction | int

MAX_RUNS = 400_000
"""For one `reset` or `step`: about a minute's work."""
_MAX_WIDTH = 25 * MAX_RUNS
"""One run whose draws had this many alternatives shows at once that the rest are too many."""
_SAMPLE_RUNS = 5000
"""The probability that this many runs cover shows roughly how many there are."""
_MAX_DRAWS, _MAX_NODES = 300, 1000


class Untraceable(BaseException):
    """It says why. An environment's own `except Exception` must not swallow it."""


class TooManyDraws(Untraceable):
    pass


class _Arrived(BaseException):
    """A run has come to a node."""


class _Node:
    """A situation that a loop comes back to."""


class Draws:
    """`situation` gives all that the rest of a run depends on, from the frames' local variables."""

    def __init__(self, situation: Callable[[list[dict[str, Any]]], Hashable]) -> None:
        self.situation = situation
        self.skips_text = False
        """Whether a choice among strings is known to affect only the rendering."""
        self.count = 0
        """How many draws there have been."""
        self._script: list[int] = []
        self._untried: list[tuple[list[int], Chance]] = []
        self._place, self._width = 0, 1
        self._chance: Chance = 1
        self._loops: Loops | None = None
        self._stopped: BaseException | None = None
        self._settled = -1

    def outcomes(self, run: Callable[[], Found]) -> dict[Found, Chance]:
        """The distribution of what `run` returns. It must begin by restoring its state."""
        nodes: dict[Hashable, _Node] = {}
        waiting, runs = deque([(_Node(), list[int]())]), 0
        rows: dict[_Node, dict[Any, Chance]] = {}
        while waiting:
            node, script = waiting.popleft()
            self._settled = len(script) if rows else -1
            self._untried = [(script, 1)]
            row = rows[node] = {}
            while self._untried:
                self._script, self._chance = self._untried.pop()
                self._place, self._width, self._loops, self._stopped = 0, 1, None, None
                try:
                    found: Hashable = run()
                except _Arrived:
                    found = None
                if isinstance(self._stopped, _Arrived):
                    (key,) = self._stopped.args
                    if key not in nodes:
                        nodes[key] = _Node()
                        waiting.append((nodes[key], self._script[: self._place]))
                    found = nodes[key]
                elif self._stopped:
                    raise self._stopped
                row[found] = row[found] + self._chance if found in row else self._chance
                if (runs := runs + 1) > MAX_RUNS or len(nodes) > _MAX_NODES:
                    raise TooManyDraws
                if runs == _SAMPLE_RUNS and not nodes and sum(row.values()) * MAX_RUNS * 2 < runs:
                    raise TooManyDraws
        self._loops = self._stopped = None  # They hold frames, which no worker can be sent.
        return _absorbed(rows) if nodes else row

    def split(self, chances: Sequence[Chance] | int) -> int:
        """One of some positive chances, or of a number of equal ones."""
        if self._stopped:
            raise self._stopped
        count = chances if isinstance(chances, int) else len(chances)
        if count == 1:
            return 0
        place, self._place = self._place, self._place + 1
        if count > 2 and place >= self._settled:
            self._width *= count
        if place < len(self._script):
            return self._script[place]
        if self._width > _MAX_WIDTH or place > _MAX_DRAWS or count > MAX_RUNS:
            self._stop(TooManyDraws())
        if isinstance(chances, int):
            shares: list[Chance] = [self._chance * Fraction(1, count)] * count
        else:
            shares = [self._chance * chance for chance in chances]
        self._untried += [([*self._script, k], shares[k]) for k in range(count - 1, 0, -1)]
        self._script, self._chance = [*self._script, 0], shares[0]
        return 0

    def refuse(self, cause: str) -> NoReturn:
        self._stop(Untraceable(cause))

    def _stop(self, reason: BaseException) -> NoReturn:
        self._stopped = self._stopped or reason  # Kept, in case a bare `except` swallows it.
        raise self._stopped

    def _drawing(self) -> None:
        """Called first by each of the generator's methods."""
        self.count += 1
        caller: FrameType = sys._getframe(2)
        self._loops = self._loops or Loops(Draws.outcomes.__code__)
        again = self._loops.again(caller, tuple(self._script[: self._place]))
        if again and self._place >= len(self._script) and self._place > self._settled:
            loop, frames = again
            self._stop(_Arrived((loop, self.situation([frame.f_locals for frame in frames]))))

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = int, endpoint: bool = False
    ) -> Any:
        self._drawing()
        low, high = (0, low) if high is None else (low, high)

        def one(low: Any, high: Any) -> int:
            if (count := int(high) - int(low) + endpoint) <= 0:
                raise ValueError("low >= high")
            return int(low) + self.split(count)

        return self._each(one, dtype, size, low, high)

    def random(self, size: Any = None, dtype: Any = None) -> Any:
        self._drawing()
        return self._each(lambda: Uniform(self), object, size)

    def uniform(self, low: Any = 0, high: Any = 1, size: Any = None) -> Any:
        self._drawing()

        def one(low: Any, high: Any) -> Any:
            return Uniform(self) * (_exact(high) - _exact(low)) + low

        return self._each(one, object, size, low, high)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        self._drawing()

        def one(n: int, p: Any) -> int:
            n, p = int(n), _exact(p)
            if n > _MAX_DRAWS:
                self._stop(TooManyDraws())
            return self.pick([math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(n + 1)])

        return self._each(one, int, size, n, p)

    def choice(
        self, a: Any, size: Any = None, replace: bool = True, p: Any = None, shuffle: bool = True
    ) -> Any:
        self._drawing()
        options = np.arange(a) if isinstance(a, int | np.integer) else np.asarray(a)
        if self.skips_text and options.dtype.kind == "U":
            return options[0]
        if not shuffle:
            self.refuse("it calls np_random.choice with shuffle=False")
        weights: list[Chance] = [1] * len(options) if p is None else list(_distribution(p))
        if not len(options) or len(weights) != len(options):
            raise ValueError("a must not be empty, and p must have its size")
        if replace and p is None and options.ndim == 1 and options.dtype.kind in "iu":
            counts = Counter(options.tolist())  # Equal cards are one outcome.
            options, weights = np.array(list(counts), options.dtype), list(counts.values())

        def one() -> int:
            place = self.pick(weights)
            weights[place] *= replace
            return place

        return options[self._each(one, int, size)]

    def shuffle(self, x: MutableSequence[Any]) -> None:
        self._drawing()
        items = x.copy() if isinstance(x, np.ndarray) else list(x)
        for place, source in enumerate(self._order(len(x))):
            x[place] = items[source]

    def permutation(self, x: Any) -> Any:
        self._drawing()
        items = np.arange(x) if isinstance(x, int | np.integer) else np.asarray(x)
        return items[self._order(len(items))]

    def pick(self, weights: Sequence[Chance]) -> int:
        """A place, with a chance in proportion to its weight."""
        places, chances = _shares(tuple(weights))
        return places[self.split(chances)]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.random.Generator, name):
            raise AttributeError(name)
        self.refuse(f"it calls np_random.{name}, whose outcomes cannot be listed")

    def _order(self, count: int) -> list[int]:
        left = list(range(count))
        return [left.pop(self.split(len(left))) for _ in range(count)]

    @staticmethod
    def _each(one: Callable[..., Any], dtype: Any, size: Any, *arguments: Any) -> Any:
        if size is None and all(map(np.isscalar, arguments)):
            return one(*arguments) if dtype is object else np.dtype(dtype).type(one(*arguments))
        found = np.empty(np.broadcast(*arguments, 0).shape if size is None else size, dtype)
        spread = [np.broadcast_to(each, found.shape) for each in arguments]
        for place in np.ndindex(found.shape):
            found[place] = one(*(each[place] for each in spread))
        return found[()]


class Uniform:
    """`scale` times a uniform draw, plus `shift`. Comparing it narrows the interval of the draw."""

    __array_ufunc__ = None  # So that `array > draw` comes here.

    def __init__(
        self, draws: Draws, ends: list[Chance] | None = None, scale: Chance = 1, shift: Chance = 0
    ) -> None:
        self.draws, self.ends, self.scale, self.shift = draws, ends or [0, 1], scale, shift

    def _narrowed(self, thresholds: Iterable[Chance]) -> Fraction:
        """A value that lies on the same side of each threshold as this one."""
        low, high = self.ends
        if (self.scale, self.shift) != (1, 0):
            thresholds = [Fraction(t - self.shift) / self.scale for t in thresholds if self.scale]
        cuts = [low, *sorted({cut for cut in thresholds if low < cut < high}), high]
        place = self.draws.pick([after - before for before, after in pairwise(cuts)])
        self.ends[:] = cuts[place : place + 2]
        return Fraction(sum(self.ends), 2) * self.scale + self.shift

    def _compared(self, test: Callable[[Any, Any], bool], other: Any) -> Any:
        if other is self:  # As searchsorted does.
            return test(0, 0)
        if isinstance(other, Uniform):
            self._used()
        if not np.ndim(other):
            if math.isinf(other):
                return test(0, other)
            return test(self._narrowed([threshold := _exact(other)]), threshold)
        array = np.asarray(other)
        levels, index = _thresholds(array.tobytes(), array.dtype)
        value = self._narrowed(levels)
        return np.array([test(value, level) for level in levels])[index].reshape(array.shape)

    __lt__ = partialmethod(_compared, operator.lt)
    __le__ = partialmethod(_compared, operator.le)
    __gt__ = partialmethod(_compared, operator.gt)
    __ge__ = partialmethod(_compared, operator.ge)

    def __add__(self, other: Any) -> "Uniform":
        return Uniform(self.draws, self.ends, self.scale, self.shift + self._number(other))

    def __mul__(self, other: Any) -> "Uniform":
        factor = self._number(other)
        return Uniform(self.draws, self.ends, self.scale * factor, self.shift * factor)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> "Uniform":
        return self + -self._number(other)

    def __rsub__(self, other: Any) -> "Uniform":
        return self * -1 + self._number(other)

    def __truediv__(self, other: Any) -> "Uniform":
        return self * (1 / self._number(other))

    def __floor__(self) -> int:
        return math.floor(self._between_integers())

    def __int__(self) -> int:
        return int(self._between_integers())

    def _between_integers(self) -> Fraction:
        low, high = sorted(end * self.scale + self.shift for end in self.ends)
        if high - low > _MAX_NODES:
            self._used()
        return self._narrowed(range(math.floor(low), math.ceil(high) + 1))

    def _number(self, other: Any) -> Fraction:
        if not isinstance(other, int | float | Fraction | np.number):
            self._used()
        return _exact(other)

    def _used(self, *_: object) -> NoReturn:
        self.draws.refuse(CONTINUOUS)

    __float__ = __bool__ = __eq__ = __ne__ = __str__ = __hash__ = _used


CONTINUOUS = "it draws a real number, and does more with it than to compare it"


@lru_cache(4096, typed=True)
def _recovered(value: Any) -> Fraction:
    return value if isinstance(value, Fraction) else recovered([value], "a probability")[0]


def _exact(value: Any) -> Fraction:
    return _recovered(value.flat[0] if isinstance(value, np.ndarray) else value)


def _distribution(chances: Any) -> list[Fraction]:
    array = np.asarray(chances)
    return _distribution_of(array.tobytes(), array.dtype)


@lru_cache(4096)
def _distribution_of(data: bytes, dtype: np.dtype[Any]) -> list[Fraction]:
    array = np.frombuffer(data, dtype)
    if (array < 0).any() or not abs(array.sum() - 1) < ROUNDING:
        raise ValueError("probabilities must be non-negative and sum to 1")
    found = distributions(array, np.zeros(len(array), int), "a probability")
    return [found[place] for place in range(len(array))]


@lru_cache(4096)
def _thresholds(data: bytes, dtype: np.dtype[Any]) -> tuple[list[Fraction], Any]:
    """The distinct ones, and each one's place. Running sums are recovered term by term."""
    array = np.frombuffer(data, dtype)
    levels, index = np.unique(array, return_inverse=True)
    rounding = 4 * len(array) * np.finfo(dtype).eps if dtype.kind == "f" else 0
    if (np.diff(array) >= 0).all() and levels[0] >= 0 and abs(levels[-1] - 1) <= rounding:
        return list(accumulate(_distribution(np.diff(levels, prepend=dtype.type(0))))), index
    return list(map(_exact, levels)), index


@lru_cache(4096)
def _shares(weights: tuple[Chance, ...]) -> tuple[list[int], list[Fraction]]:
    places, total = [place for place, weight in enumerate(weights) if weight], sum(weights)
    if not places:
        raise ValueError("there is nothing left to draw")
    return places, [Fraction(weights[place], total) for place in places]


def _absorbed(rows: dict[_Node, dict[Any, Chance]]) -> dict[Any, Chance]:
    """Where the chain ends from its first node, by removing the others."""
    first: dict[Hashable, _Node] = {}  # Rejected values mostly make no difference to the next try.
    alike = {node: first.setdefault(frozenset(row.items()), node) for node, row in rows.items()}
    chain = {node: Counter[Any]() for node in first.values()}
    for node, row in chain.items():
        for target, chance in rows[node].items():
            row[alike.get(target, target)] += chance  # type: ignore[assignment]
    while True:
        node, row = chain.popitem()
        if (staying := row.pop(node, 0)) == 1:
            raise Untraceable("one of its loops can go on drawing for ever")
        onward: dict[Any, Any] = {to: Fraction(p) / (1 - staying) for to, p in row.items()}
        if not chain:
            return onward
        for other in chain.values():
            if entering := other.pop(node, 0):
                other.update({target: entering * chance for target, chance in onward.items()})
