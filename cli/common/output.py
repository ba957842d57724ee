"""How every command talks: text for a person, or one JSON object for a program."""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

from ...spectra.progress import Progress, no_progress

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object and nothing else."
)
data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where the records are kept. Default: MARGENT_DATA_DIR, or margent's folder for this "
    "user.",
)


def print_json(payload: Mapping[str, Any]) -> None:
    """Arrays become lists, and NaN becomes null."""
    members = [(json.dumps(key), _encoded(value)) for key, value in payload.items()]
    sys.stdout.write("{")
    for place, (key, pieces) in enumerate(members):
        sys.stdout.write(f"{', ' if place else ''}{key}: ")
        sys.stdout.writelines(pieces)
    print("}", flush=True)


def _encoded(value: Any) -> Iterable[str]:
    if getattr(value, "ndim", 0) == 2 and value.dtype.kind == "f":
        return _matrix(value)
    return [json.dumps(_plain(value), allow_nan=False, default=str)]


def _matrix(rows: Any) -> Iterator[str]:
    """A few rows at a time, so that a cube mapped from disk never has to fit in memory."""
    import numpy as np
    import orjson

    yield "["
    for start in range(0, len(rows), 64):
        block = np.ascontiguousarray(rows[start : start + 64], np.float64)
        text = orjson.dumps(block, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode()
        yield "," + text if start else text
    yield "]"


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain aligned columns: quick for 100,000 rows, and users' text stays text."""
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    click.echo("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def _cell(value: object) -> str:
    text = "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else ascii(text)[1:-1]


def write_report(html: str, out: Path, as_json: bool) -> None:
    from ...spectra import atomic_path

    with atomic_path(out) as scratch:
        scratch.write_text(html, encoding="utf-8")
    if as_json:
        print_json({"report": out})
    else:
        click.echo(f"Wrote {out}")


def note(text: str) -> None:
    """A remark beside the result. It goes to standard error, so JSON stays clean."""
    click.echo(text, err=True)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar per stage on standard error, shown only on a terminal."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    with ExitStack() as stack:
        bars, tasks = None, {}

        def report(stage: str, done: int, total: int) -> None:
            nonlocal bars
            if bars is None:  # quick work reports nothing, and need not wait for rich to load
                from rich import console, progress

                terminal = console.Console(stderr=True)
                bars = progress.Progress(console=terminal, transient=True, redirect_stdout=False)
                stack.enter_context(bars)
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield report
