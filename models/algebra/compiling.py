"""Numba compilation, with a cache on disk that is keyed on all the compiled source and is optional.

Numba's own key is a function's file alone, though the machine code includes the functions that it calls.
"""

from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from numba import njit, types
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import intrinsic


def source_digest(root: Path) -> str:
    """Of this file and of every one that imports it."""
    files = sorted(own for name in ("models", "inference") for own in (root / name).rglob("*.py"))
    sources = (file.read_bytes() for file in files)
    return sha256(b"".join(own for own in sources if b"compiling import" in own)).hexdigest()


SOURCE_DIGEST = source_digest(Path(__file__).parents[2])


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = self._impl.filename_base
        self._cache_file = IndexDataCacheFile(self.cache_path, name, SOURCE_DIGEST)

    def _guard_against_spurious_io_errors(self) -> Any:
        """A full disk, or a damaged entry, only costs a compilation."""
        return suppress(OSError, EOFError, UnpicklingError)


def compiler(*fastmath: str) -> Callable[[Callable[..., Any]], Any]:
    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher: Any = njit(nogil=True, error_model="numpy", fastmath=set(fastmath))(function)
        with suppress(RuntimeError):  # Numba's, when no folder can be written
            dispatcher._cache = _Cache(function)
        return dispatcher

    return decorate


compiled = compiler("reassoc", "contract")


@intrinsic
def borrowed(typing_context: Any, value: Any) -> Any:
    """The same tuple of arrays, without reference counts. The caller's caller must keep it alive.

    Each call that passes a tuple counts each array in it up and down, with an atomic instruction.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def uncounted(kind: Any, own: Any) -> Any:
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, builder, own)
                array.meminfo = array.meminfo.type(None)
                return array._getvalue()
            parts: Any = kind if isinstance(kind, types.BaseTuple) else ()
            for place, part in enumerate(parts):
                item = uncounted(part, builder.extract_value(own, place))
                own = builder.insert_value(own, item, place)
            return own

        return uncounted(value, arguments[0])

    return value(value), build
