"""Writing a file so that an interruption leaves the old one whole."""

import os
import shutil
from pathlib import Path
from uuid import uuid4

from ...tables.errors import InputError

type PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> Path:
    """The real place that `path` names."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {os.fspath(path)}: its folder does not exist.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {os.fspath(path)}: it is not a file. Name a file.")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise InputError(f"Cannot write {os.fspath(path)}: permission denied.")
    return target


def write_whole(path: PathLike, *parts: bytes | memoryview) -> None:
    """Into a scratch file, which then takes the place of `path` in one step."""
    target = check_writable(path)
    scratch = target.with_name(f".{uuid4().hex}.partial")
    try:
        with scratch.open("wb") as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)
