"""Reading a property in PRISM's language, with PRISM's precedence."""

import re
from typing import NoReturn

from verixrl.core.errors import InputError
from verixrl.core.rationals import rational
from verixrl.formats.prism.terms import CONNECTIVES, Measure, Term, constant

MAX_LENGTH = 20_000
MAX_NESTING = 60
FILTERS = ("min", "max", "avg", "sum", "count", "forall", "exists", "state")

_TOKEN = re.compile(
    r'//.*|(\d*\.\d+|\d+)([eE][+-]?\d+)?|[^\W\d]\w*|"[^"]*"|<=>|[<>!]=|=>|==|&&|\|\||\S'
)
_SPELLINGS = {"==": "=", "&&": "&", "||": "|"}
_OPERATOR = re.compile(r"(P|R|S|T|LRA)(min|max)?")
_MEASURES = {"P": "probability", "R": "reward", "T": "time", "S": "steady", "LRA": "steady"}
_COMPARISONS = ("<", "<=", ">", ">=")
_STRENGTHS = {"?": 1, "=>": 2, "<=>": 3, "|": 4, "&": 5, "=": 7, "!=": 7}
_STRENGTHS |= dict.fromkeys(_COMPARISONS, 8) | {"+": 9, "-": 9, "*": 10, "/": 10, "^": 11}
_NOT, _SUM, _MINUS = 6, 9, 12
_ARITIES = {"min": None, "max": None, "floor": 1, "ceil": 1, "abs": 1, "pow": 2, "mod": 2}
_OTHER_OPERATORS = {("E", "["), ("A", "["), ("multi", "("), ("quantile", "(")}
_EXAMPLE = """as in 'Pmax=? [F "goal"]'"""


def parse_property(text: str) -> Term:
    reader = _Reader(text)
    if reader.peek().startswith('"') and reader.peek(1) == ":":  # A property's name.
        del reader.tokens[-2:]
    term = reader.state()
    reader.skip(";")
    if reader.tokens:
        reader.fail(f"unexpected {reader.peek()!r} after its end; give one property, {_EXAMPLE}")
    return term


def conditions_in(term: Term) -> list[Term]:
    """The largest parts that speak only of a state's variables."""
    if term.is_expression:
        return [term]
    if term.symbol in CONNECTIVES or term.symbol.isalpha():
        return [each for operand in term.operands for each in conditions_in(operand)]
    return [
        each for part in term.operands if not part.is_expression for each in conditions_in(part)
    ]


class _Reader:
    def __init__(self, text: str) -> None:
        self.text, self.depth = text, 0
        if len(text) > MAX_LENGTH:
            self.fail(f"it is longer than {MAX_LENGTH:,} characters; define labels for its parts")
        found = (match[0] for match in _TOKEN.finditer(text) if not match[0].startswith("//"))
        self.tokens = [_SPELLINGS.get(token, token) for token in found][::-1]
        self.in_prefix = False
        """Whether an F, G or X reaches this far, with no parenthesis between."""

    def fail(self, cause: str) -> NoReturn:
        raise InputError.within("property", self.text, cause)

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[-1 - ahead] if ahead < len(self.tokens) else ""

    def skip(self, *tokens: str) -> str:
        return self.tokens.pop() if self.peek() in tokens else ""

    def expect(self, token: str) -> None:
        if not self.skip(token):
            found = repr(self.peek()) if self.tokens else "the end"
            self.fail(f"expected {token!r}, found {found}")

    def deeper(self, levels: int = 1) -> None:
        self.depth += levels
        if self.depth > MAX_NESTING:
            self.fail(f"it nests more than {MAX_NESTING} levels deep; flatten it")

    def state(self) -> Term:
        term = self.path()
        if term.is_temporal:
            self.fail(f"a path formula belongs inside an operator, {_EXAMPLE}")
        return term

    def path(self) -> Term:
        outer, self.in_prefix = self.in_prefix, False
        term = self.expression(0)
        if symbol := self.skip("U", "W", "R"):
            steps = self.steps()
            term = Term(symbol, (term, self.expression(0)), steps=steps)
            if self.peek() in ("U", "W", "R"):
                self.fail(f"{symbol} and {self.peek()} in a row are ambiguous; add parentheses")
        self.in_prefix = outer
        return term

    def expression(self, weakest: int) -> Term:
        start = self.depth
        self.deeper()
        left = self.operand()
        while _STRENGTHS.get(symbol := self.peek(), -1) >= weakest:
            self.tokens.pop()
            if self.in_prefix and self.peek(self.peek() == "!") in ("F", "G", "X"):
                self.fail(
                    "tools disagree on how far F, G and X reach here; "
                    'add parentheses, as in (F "goal") & (G !"hole")'
                )
            if symbol == "?":
                chosen = self.expression(2)
                self.expect(":")
                operands: tuple[Term, ...] = (left, chosen, self.expression(1))
            else:
                operands = (left, self.expression(_STRENGTHS[symbol] + 1))
            if symbol == self.peek() == "=>":
                self.fail("tools disagree on how a => b => c groups; add parentheses")
            if symbol in ("&", "|") and left.symbol == symbol:
                operands = (*left.operands, operands[1])
            else:
                self.deeper()
            left = self.applied("pow" if symbol == "^" else symbol, operands)
        self.depth = start
        return left

    def applied(self, symbol: str, operands: tuple[Term, ...]) -> Term:
        if symbol not in CONNECTIVES and any(each.is_temporal for each in operands):
            self.fail(f"{symbol!r} cannot apply to a path formula")
        return Term(symbol, operands)

    def operand(self) -> Term:
        if not self.tokens:
            self.fail(f"it ends too early; write a whole property, {_EXAMPLE}")
        token = self.tokens.pop()
        if token in ("!", "-"):
            return self.applied(token, (self.expression(_NOT if token == "!" else _MINUS),))
        if token == "(":
            term = self.path()
            self.expect(")")
            return term
        if token in ("F", "G", "X"):
            steps = (None, None) if token == "X" else self.steps()
            outer, self.in_prefix = self.in_prefix, True
            term = Term(token, (self.expression(0),), steps=steps)
            self.in_prefix = outer
            return term
        if (match := _OPERATOR.fullmatch(token)) and self.starts_operator(token):
            return self.measure(match[1], match[2])
        if token in _ARITIES and self.skip("("):
            return self.call(token)
        if token == "filter" and self.skip("("):
            return self.filter()
        return self.leaf(token)

    def leaf(self, token: str) -> Term:
        if token in ("true", "false"):
            return constant(token == "true")
        if len(token) > 1 and token[0] == '"':
            return Term("label", value=token[1:-1])
        if token.lstrip(".")[:1].isdecimal():
            value = rational(token, "a number in a property")
            return constant(int(value) if token.isdecimal() else value)
        if not token.isidentifier():
            self.fail(f"unexpected {token!r}")
        if (token, self.peek()) in _OTHER_OPERATORS:
            self.fail(f"{token} is not an operator that verixrl has; use P, R, T, S or filter")
        return Term("name", value=token)

    def starts_operator(self, letter: str) -> bool:
        """A model may have a constant T, say. An operator's bound is followed by `[`."""
        if self.peek() == "{" or (self.peek(), self.peek(1)) == ("=", "?"):
            return True
        if self.peek() not in (*_COMPARISONS, "="):
            return self.peek() == "[" and letter != "T"
        for token in reversed(self.tokens[:-1]):
            if token in ("[", "]", "&", "|", "=>", "U", *_COMPARISONS, "="):
                return token == "["
        return False

    def measure(self, letter: str, extreme: str | None) -> Measure:
        reward: str | int | None = None
        if letter == "R" and self.skip("{"):
            name = self.operand()
            if name.symbol != "label" and type(name.value) is not int:
                self.fail('name a reward in double quotes, as in R{"time"}, or by its number')
            reward = name.value
            self.expect("}")
        extreme = extreme or self.skip("min", "max")
        comparison, threshold = self.skip(*_COMPARISONS) or None, None
        if comparison:
            threshold = self.expression(_SUM)
        elif not (self.skip("=") and self.skip("?")):
            self.fail(f"write {letter}=? for the value, or a bound such as {letter}>=0.9")
        self.expect("[")
        kind = _MEASURES[letter]
        if kind == "steady":
            path = self.state()
        else:
            path = self.path() if kind == "probability" else self.reward_path()
        self.expect("]")
        return Measure(
            kind,
            (path,),
            maximize=extreme == "max" if extreme else None,
            comparison=comparison,
            threshold=threshold,
            reward=reward,
        )

    def reward_path(self) -> Term:
        if self.skip("S", "LRA"):
            return Term("average")
        if self.skip("Cdiscount"):
            return Term("discounted", value=self.expression(_SUM) if self.skip("=") else None)
        if self.skip("I"):
            self.expect("=")
            return Term("instant", steps=(None, self.expression(_SUM)))
        if self.skip("C"):
            return Term("total", steps=(None, self.expression(_SUM) if self.skip("<=") else None))
        path = self.path()
        if not path.is_temporal:
            self.fail('a reward is collected over F "goal", C, C<=k, I=k, S or Cdiscount=0.9')
        return path

    def steps(self) -> tuple[Term | None, Term | None]:
        if self.skip("["):
            first = self.expression(_SUM)
            self.expect(",")
            last = self.expression(_SUM)
            self.expect("]")
            return first, last
        if self.peek() in ("{", "^"):
            self.fail("only steps can bound a path formula, as in F<=10")
        if not (symbol := self.skip(*_COMPARISONS, "=")):
            return None, None
        bound = self.expression(_SUM)
        if symbol in ("<", ">"):
            bound = Term("-" if symbol == "<" else "+", (bound, constant(1)))
        return (None if "<" in symbol else bound), (None if ">" in symbol else bound)

    def call(self, name: str) -> Term:
        operands = [self.state()]
        while self.skip(","):
            operands.append(self.state())
        self.expect(")")
        if len(operands) != (_ARITIES[name] or max(len(operands), 2)):
            self.fail(f"{name} takes {_ARITIES[name] or 'two or more'} arguments")
        return Term(name, tuple(operands))

    def filter(self) -> Term:
        if not (kind := self.skip(*FILTERS)):
            self.fail(f"a filter begins with one of {', '.join(FILTERS)}")
        self.expect(",")
        operands = self.state(), self.state() if self.skip(",") else constant(True)
        self.expect(")")
        return Term("filter", operands, kind)
