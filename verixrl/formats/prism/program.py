"""A PRISM program of one module, as data that can be rewritten and then printed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from verixrl.core.mdp import Mdp
from verixrl.formats.prism.sets import SetWriter
from verixrl.formats.prism.syntax import comment, identifier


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
    value: str

    def __str__(self) -> str:
        action = "" if self.action is None else f"[{self.action}] "
        return f"  {action}({self.guard}) : {self.value}"


@dataclass(frozen=True, eq=False, kw_only=True)
class Program:
    mdp: Mdp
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

    def query(self, operator: Literal["P", "R"], path: str) -> str:
        """The best probability or expected reward over a path formula."""
        return f"{operator}{'max' if self.kind == 'mdp' else ''}=? [{path}]"

    def text(self) -> str:
        rewards = self.rewards or (Reward(None, "true", "0"),)
        sections = [
            f"{comment(self.about)}\n{self.kind}\n",
            "".join(self.definitions),
            f"module {identifier('agent', self.identifiers)}\n"
            + "".join(f"  {declaration};\n" for declaration in self.declarations),
            "".join(f"{command};\n" for command in self.commands) + "endmodule\n",
            f"init {self.initial} endinit\n" if self.initial else "",
            "".join(f'label "{name}" = {formula};\n' for name, formula in self.labels),
            f'rewards "{identifier("reward", self._names)}"\n'
            + "".join(f"{reward};\n" for reward in rewards)
            + "endrewards\n",
        ]
        return "\n".join(section for section in sections if section)
