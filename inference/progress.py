"""What a long fit shows on standard error: its stage, and the time that is left of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event
from tqdm import tqdm

_USUAL_COMPILATIONS = 222  # of a first default fit, counting those of NumPy's functions
_PATIENCE = 2.0  # seconds before a compilation is worth showing


def progress_bar(label: str, total: int | None, is_shown: bool, **options: Any) -> tqdm:
    return tqdm(total=total, desc=label, disable=not is_shown, leave=False, **options)


class _Compilations(event.Listener):
    """Numba compiles under one lock, so these calls are nested and never overlap."""

    def __init__(self) -> None:
        self.depth, self.done = 0, 0

    def on_start(self, started: event.Event) -> None:
        if not self.depth:
            total = max(_USUAL_COMPILATIONS, self.done + 20)
            options = {"initial": self.done, "delay": _PATIENCE, "unit": "function"}
            self.bar = progress_bar("Compiling, for the first use only", total, True, **options)
        self.depth += 1

    def on_end(self, ended: event.Event) -> None:
        self.depth, self.done = self.depth - 1, self.done + 1
        self.bar.total = max(self.bar.total, self.done + 1)
        self.bar.update()
        if not self.depth:
            self.bar.close()


@contextmanager
def showing_compilation(is_shown: bool) -> Iterator[None]:
    if not is_shown:
        yield
        return
    with event.install_listener("numba:compile", _Compilations()):
        yield
