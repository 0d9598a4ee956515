"""Numba, set up to load compiled kernels quickly.

A kernel that uses NumPy's reductions or searches, such as `sum`, loads SciPy's BLAS all the same.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: object, context: object) -> Any:
        """Numba's own first loads the whole compiler and SciPy's BLAS: 0.1 s and 25 MB."""
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except (AttributeError, ImportError):
            # An older version's index names a class that is gone. Numba reads it before its date.
            self.flush()
            return None


def compiled(function: Callable[..., Any], **options: object) -> Any:
    dispatcher = numba.njit(
        function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
    )
    # Without a writable installation or cache folder, each run compiles anew.
    with suppress(RuntimeError):
        dispatcher._cache = _Cache(function)
    return dispatcher
