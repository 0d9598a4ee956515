"""A PRISM program of one module, as data that can be rewritten and then printed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

from verixrl.core.mdp import Mdp
from verixrl.core.names import identifier
from verixrl.prism.writing.sets import SetWriter
from verixrl.prism.writing.syntax import comment, number

GAINS, COSTS = "reward_gains", "reward_costs"


@dataclass(frozen=True)
class Branch:
    probability: str
    updates: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.probability} : {' & '.join(self.updates) or 'true'}"


@dataclass(frozen=True)
class Command:
    action: str
    guard: str
    branches: tuple[Branch, ...]

    def __str__(self) -> str:
        arrow = " -> " if len(self.branches) == 1 else " ->\n      "
        return f"  [{self.action}] {self.guard}{arrow}" + "\n    + ".join(map(str, self.branches))


@dataclass(frozen=True)
class Reward:
    action: str | None
    """None pays in the state, whatever the action."""
    guard: str
    value: Fraction

    def __str__(self) -> str:
        action = "" if self.action is None else f"[{self.action}] "
        return f"  {action}({self.guard}) : {number(self.value)}"


@dataclass(frozen=True, eq=False, kw_only=True)
class Program:
    model: Mdp
    """The model that the program describes, or was derived from."""
    sets: SetWriter
    action_names: tuple[str, ...]
    """The PRISM name of each of the model's actions; `sets.names` has those of its variables."""
    label_names: Mapping[str, str]
    """The PRISM name of each label, by the name it was asked for under."""
    identifiers: frozenset[str]
    kind: Literal["mdp", "dtmc"] = "mdp"
    about: str
    definitions: tuple[str, ...] = ()
    declarations: tuple[str, ...]
    initial: str | None
    """A formula for the initial states; None if the declarations give the only one."""
    commands: tuple[Command, ...] = ()
    labels: tuple[tuple[str, str], ...] = ()
    rewards: tuple[Reward, ...] = ()
    """At most one applies to each choice. If any is negative, exactly one does."""

    @property
    def _names(self) -> frozenset[str]:
        """In JANI, labels and rewards are variables, so they need names of their own too."""
        return self.identifiers | dict(self.labels).keys()

    def naming(self, wish: str) -> tuple["Program", str]:
        """Reserve an identifier that nothing else in the program has."""
        name = identifier(wish, self._names)
        return replace(self, identifiers=self.identifiers | {name}), name

    def defining(
        self, keyword: str, wish: str, value: str, note: str = ""
    ) -> tuple["Program", str]:
        """Add a `formula` or a `const double`."""
        program, name = self.naming(wish)
        gap = "\n    " if "\n" in value else " "
        text = f"{comment(note)}{keyword} {name} ={gap}{value};\n"
        return replace(program, definitions=(*self.definitions, text)), name

    def labelling(self, wish: str, formula: str) -> "Program":
        name = identifier(wish, self._names - (set(self.action_names) - dict(self.labels).keys()))
        return replace(
            self,
            labels=(*self.labels, (name, formula)),
            label_names={**self.label_names, wish: name},
        )

    def with_flag(self, wish: str) -> tuple["Program", str]:
        """Add a Boolean variable that starts false."""
        program, name = self.naming(wish)
        return replace(
            program,
            declarations=(
                *self.declarations,
                f"{name} : bool{'' if self.initial else ' init false'}",
            ),
            initial=self.initial and f"({self.initial}) & !{name}",
        ), name

    def query(self, operator: Literal["P", "R"], path: str, best: str = "max") -> str:
        """The best probability or expected reward over a path formula."""
        return f"{operator}{best if self.kind == 'mdp' else ''}=? [{path}]"

    def text(self) -> str:
        """With the reward as it is. If that is ever negative, only Storm's exact engine will do."""
        return self._text({"reward": [each for each in self.rewards if each.value]})

    def portable_text(self) -> str:
        """For any engine of PRISM or Storm: a reward that is ever negative is split in two."""
        if all(each.value >= 0 for each in self.rewards):
            return self.text()
        return self._text(
            {
                name: [replace(r, value=sign * r.value) for r in self.rewards if sign * r.value > 0]
                for name, sign in ((GAINS, 1), (COSTS, -1))
            }
        )

    def _text(self, structures: Mapping[str, list[Reward]]) -> str:
        sections = [
            f"{comment(self.about)}\n{self.kind}\n",
            "".join(self.definitions),
            f"module {identifier('agent', self.identifiers)}\n"
            + "".join(f"  {declaration};\n" for declaration in self.declarations),
            "".join(f"{command};\n" for command in self.commands) + "endmodule\n",
            f"init {self.initial} endinit\n" if self.initial else "",
            "".join(f'label "{name}" = {formula};\n' for name, formula in self.labels),
            *(
                f'rewards "{identifier(name, self._names)}"\n'
                + "".join(f"{each};\n" for each in items or [Reward(None, "true", Fraction(0))])
                + "endrewards\n"
                for name, items in structures.items()
            ),
        ]
        return "\n".join(section for section in sections if section)
