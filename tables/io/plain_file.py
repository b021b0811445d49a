"""Standard input, a pipe or a compressed file as a plain file, which can be read more than once."""

import shutil
import sys
import zipfile
from collections.abc import Callable, Iterator
from compression import bz2, gzip, lzma, zstd
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..errors import listing
from .source import LayoutError

STANDARD_INPUT = "-"
_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}


@contextmanager
def plain_file(path: Path) -> Iterator[Path]:
    suffix, name = path.suffix.lower(), path.name
    with ExitStack() as stack:
        if str(path) == STANDARD_INPUT:
            stream: Any = sys.stdin.buffer
        elif suffix in _OPENERS:
            stream, name = stack.enter_context(_OPENERS[suffix](path)), path.stem
        elif suffix == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(path))
            member = _only_member(archive)
            stream, name = stack.enter_context(archive.open(member)), Path(member).name
        elif path.is_file() or path.is_dir():
            yield path
            return
        else:
            stream = stack.enter_context(path.open("rb"))
        copy = Path(stack.enter_context(TemporaryDirectory())) / name
        with copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
        yield copy


def _only_member(archive: zipfile.ZipFile) -> str:
    """But for folders, and the hidden files that archivers add."""
    names = [
        name
        for name in archive.namelist()
        if not (name.endswith("/") or Path(name).name.startswith("."))
    ]
    if len(names) != 1:
        raise LayoutError(f"it holds {listing(names) or 'no file'}. Unpack it, and name one file")
    return names[0]
