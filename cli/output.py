"""How every command talks: text for a person, or one JSON object for a program."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from ..spectra.progress import Progress

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object and nothing else."
)
data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where state lives. Default: MARGENT_DATA_DIR, else the platform's data folder.",
)


def print_json(payload: Mapping[str, Any]) -> None:
    """Arrays become lists, and NaN becomes null."""
    click.echo(json.dumps(_plain(payload), allow_nan=False, default=str))


def _plain(value: Any) -> Any:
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
    from ..spectra import atomic_path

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
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(
        console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    ) as bars:

        def report(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield report
