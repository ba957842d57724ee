"""`margent model`: from candidate to approved, active and retired."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .measure import print_measurements
from .office import ask_once, asking
from .options import EXISTING_FILE
from .output import data_dir_option, json_option, print_json, print_table

if TYPE_CHECKING:
    from ..protocol import study
    from ..protocol.commands import Command


@click.group()
def model() -> None:
    """Approve, activate and retire models. HASH is the start of a model's hash."""


def _print(entries: Sequence["study.ModelEntry"]) -> None:
    print_table(
        ("hash", "name", "method", "AUC", "state", "approved by", "data"),
        (
            (
                *(e.card.hash[:12], e.name, e.card.method, e.card.validation.get("auc")),
                *(e.state, e.approved_by, "simulated" if e.card.simulated else "measured"),
            )
            for e in entries
        ),
    )


def _change(
    data_dir: Path | None, command: "Command", as_json: bool, file: Path | None = None
) -> None:
    import numpy as np

    from ..protocol import study

    arrays = file and {"file": np.fromfile(file, np.uint8)}
    entry = ask_once(data_dir, command, study.ModelEntry, arrays)
    if as_json:
        print_json({"hash": entry.card.hash, **dict(entry)})
    else:
        _print([entry])


@model.command()
@click.argument("file", type=EXISTING_FILE)
@data_dir_option
@json_option
def add(file: Path, data_dir: Path | None, as_json: bool) -> None:
    """Check a model file and store it as a candidate."""
    from ..protocol import study

    _change(data_dir, study.AddModel(name=file.name[:80]), as_json, file)


@model.command()
@click.argument("key", metavar="HASH")
@click.option("--by", required=True, help="Who takes responsibility for its use in cases.")
@data_dir_option
@json_option
def approve(key: str, by: str, data_dir: Path | None, as_json: bool) -> None:
    """Approve a model for cases."""
    from ..protocol import study

    _change(data_dir, study.ApproveModel(model=key.lower(), by=by), as_json)


@model.command()
@click.argument("key", metavar="HASH")
@data_dir_option
@json_option
def activate(key: str, data_dir: Path | None, as_json: bool) -> None:
    """Score with an approved model from now on. Only between cases."""
    from ..protocol import study

    _change(data_dir, study.ActivateModel(model=key.lower()), as_json)


@model.command()
@data_dir_option
@json_option
def rollback(data_dir: Path | None, as_json: bool) -> None:
    """Go back to the model that was active before."""
    from ..protocol import study

    _change(data_dir, study.ActivateModel(), as_json)


@model.command()
@click.argument("key", metavar="HASH")
@click.option("--reason", required=True)
@data_dir_option
@json_option
def retire(key: str, reason: str, data_dir: Path | None, as_json: bool) -> None:
    """Take a model out of use for good. Its decisions can still be replayed."""
    from ..protocol import study

    _change(data_dir, study.RetireModel(model=key.lower(), reason=reason), as_json)


@model.command("list")
@data_dir_option
@json_option
def list_models(data_dir: Path | None, as_json: bool) -> None:
    """List the stored models."""
    from ..protocol import study

    found = ask_once(data_dir, study.ListModels(), study.Models)
    if as_json:
        print_json(dict(found))
    else:
        _print(found.models)


@model.command()
@click.argument("key", metavar="HASH")
@data_dir_option
@json_option
def compare(key: str, data_dir: Path | None, as_json: bool) -> None:
    """Set a model's live decisions beside final pathology."""
    from ..protocol import Outcome, study

    with asking(data_dir) as ask:
        found: study.Comparison = ask(study.CompareModel(model=key.lower()))[0]
    if as_json:
        print_json(dict(found))
        return
    outcomes = (*Outcome, "hidden")
    print_table(
        ("pathology", *(f"called {outcome}" for outcome in Outcome), "still blind"),
        ((name, *(row.get(each, 0) for each in outcomes)) for name, row in found.counts.items()),
    )
    if found.missed:
        click.echo("\nTumour that was called non-tumour:")
        print_measurements(found.missed)
