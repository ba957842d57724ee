"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """A scratch path that replaces `path` only if the block ends without an error."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def refuse_overwrite(output: str | Path, *inputs: str | Path | None) -> None:
    """An output may replace an older output, but never one of the inputs."""
    output = Path(output)
    for source in filter(None, inputs):
        if output.exists() and Path(source).exists() and output.samefile(source):
            raise InputError(f"{output} is also an input. Choose another name for the output.")
