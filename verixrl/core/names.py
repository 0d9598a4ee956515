"""Names that are legal everywhere: in conditions, and in what PRISM and Storm read."""

import re
from collections.abc import Container

_KEYWORDS = """
A C E F G I P R S U W X Pmax Pmin Rmax Rmin Rmaxmax Rmaxmin Rminmax Rminmin Pmaxmax Pmaxmin Pminmax
Pminmin T Tmax Tmin LRA LRAmax LRAmin Smax Smin atLeastOneOf atMostOneOf bool ceil clock const csg
ctmc ctmdp deadlock double dtmc endinit endinvariant endmodule endobservables endplayer endrewards
endsystem exactlyOneOf false filter floor formula func global idtmc imdp init int invariant ipomdp
label log lts ma max maxmax maxmin mdp min minmax minmin mod module multi nondeterministic
observable observables of player pomdp popta pow prob probabilistic pta quantile rate rewards round
smg stochastic system true
"""
RESERVED = frozenset(_KEYWORDS.split())


def identifier(text: str, taken: Container[str] = ()) -> str:
    """The nearest legal name that is not taken."""
    name = re.sub(r"\W", "_", text, flags=re.ASCII)
    name = name.replace("endmodule", "end_module")  # Storm finds this word even within a name.
    if not name[:1].isalpha():
        name = f"n{name}"
    while name in RESERVED or name in taken:
        name += "_"
    return name
