"""`margent model`: from candidate to approved, active and retired."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..common.options import EXISTING_FILE, NEW_FILE, reason_option
from ..common.output import data_dir_option, json_option, print_json, print_table
from ..common.study_commands import ask_once, asking
from ..operate.measure import print_measurements
from ..train.protections import print_faces

if TYPE_CHECKING:
    from ...protocol import study
    from ...protocol.commands import Command


@click.group()
def model() -> None:
    """Approve, activate and retire models. HASH is the start of a model's hash."""


def _hash_start(context: click.Context, parameter: click.Parameter, text: str) -> str:
    if not re.fullmatch("[0-9a-f]{6,64}", text.lower()):
        raise click.BadParameter("give six or more characters of a hash in `margent model list`.")
    return text.lower()


_hash_argument = click.argument("key", metavar="HASH", callback=_hash_start)


def _print(entries: Sequence["study.ModelEntry"]) -> None:
    print_table(
        ("hash", "name", "method", "AUC", "state", "approved by", "for", "data"),
        (
            (
                *(e.card.hash[:12], e.name, e.card.method, e.card.validation.get("auc")),
                *(
                    e.state,
                    e.approved_by,
                    e.scope and e.scope.worded,
                    "simulated" if e.card.simulated else "measured",
                ),
            )
            for e in entries
        ),
    )


def _show(entry: "study.ModelEntry", as_json: bool) -> None:
    if as_json:
        print_json({"hash": entry.card.hash, **dict(entry)})
    else:
        _print([entry])


def _change(data_dir: Path | None, command: "Command", as_json: bool) -> None:
    from ...protocol import study

    _show(ask_once(data_dir, command, study.ModelEntry), as_json)


@model.command()
@click.argument("file", type=EXISTING_FILE)
@click.option("--report", type=EXISTING_FILE, help="Its validation report, to keep with it.")
@data_dir_option
@json_option
def add(file: Path, report: Path | None, data_dir: Path | None, as_json: bool) -> None:
    """Check a model file and store it as a candidate."""
    import numpy as np

    from ...protocol import study
    from ...protocol.wire import MAX_FRAME_BYTES
    from ...spectra import read_whole

    arrays = {
        name: np.frombuffer(read_whole(path, MAX_FRAME_BYTES, what), np.uint8)
        for name, path, what in (("file", file, "a model"), ("report", report, "a report"))
        if path
    }
    with asking(data_dir, may_create=True) as ask:
        _show(ask(study.AddModel(name=file.name[:80]), arrays)[0], as_json)


@model.command()
@_hash_argument
@click.option("--out", type=NEW_FILE, help="The model file to write.")
@click.option("--report", type=NEW_FILE, help="The validation report to write.")
@data_dir_option
@json_option
def save(
    key: str, out: Path | None, report: Path | None, data_dir: Path | None, as_json: bool
) -> None:
    """Write out a stored model, its validation report, or both."""
    from ...protocol import study
    from ...spectra import atomic_path

    wanted = {name: path for name, path in (("file", out), ("report", report)) if path}
    if not wanted or (out and report and out.resolve() == report.resolve()):
        raise click.UsageError("Give --out, --report, or a different file for each.")
    with asking(data_dir) as ask:
        stored = ask(study.GetModel(model=key))[1]
    if report and "report" not in stored:
        raise click.ClickException(
            "This model has no report stored. Store it with `margent model add FILE --report`."
        )
    for name, path in wanted.items():
        with atomic_path(path) as scratch:
            scratch.write_bytes(stored[name].tobytes())
    if as_json:
        print_json({"model": out, "report": report})
    else:
        click.echo(f"Wrote {' and '.join(map(str, wanted.values()))}")


@model.command()
@_hash_argument
@click.option("--by", required=True, help="Who takes responsibility for its use in cases.")
@click.option(
    "--organ",
    "organs",
    multiple=True,
    help="An organ that it may be used on. Repeatable. Default: those of its training cases.",
)
@click.option(
    "--living/--no-living",
    default=None,
    help="Whether it may be used on living tissue. Default: only if it was trained on living "
    "tissue.",
)
@data_dir_option
@json_option
def approve(
    key: str, organs: tuple[str, ...], data_dir: Path | None, as_json: bool, **values: Any
) -> None:
    """Approve a model for cases. Approve it again to change what it may be used on.

    What you leave out then stays as it was last approved.
    """
    from ...protocol import study

    command = study.ApproveModel(model=key, organs=organs or None, **values)
    _show(entry := ask_once(data_dir, command, study.ModelEntry), as_json)
    if not as_json and "sites_per_face" in entry.card.validation:
        print_faces(entry.card.validation)


@model.command()
@_hash_argument
@data_dir_option
@json_option
def activate(key: str, data_dir: Path | None, as_json: bool) -> None:
    """Score with an approved model from now on. Only between cases."""
    from ...protocol import study

    _change(data_dir, study.ActivateModel(model=key), as_json)


@model.command()
@data_dir_option
@json_option
def rollback(data_dir: Path | None, as_json: bool) -> None:
    """Go back to the model that was active before."""
    from ...protocol import study

    _change(data_dir, study.ActivateModel(), as_json)


@model.command()
@_hash_argument
@reason_option
@data_dir_option
@json_option
def retire(key: str, reason: str, data_dir: Path | None, as_json: bool) -> None:
    """Take a model out of use for good. Its decisions can still be replayed."""
    from ...protocol import study

    _change(data_dir, study.RetireModel(model=key, reason=reason), as_json)


@model.command("list")
@data_dir_option
@json_option
def list_models(data_dir: Path | None, as_json: bool) -> None:
    """List the stored models."""
    from ...protocol import study

    found = ask_once(data_dir, study.ListModels(), study.Models)
    if as_json:
        print_json(dict(found))
    else:
        _print(found.models)


@model.command()
@_hash_argument
@data_dir_option
@json_option
def compare(key: str, data_dir: Path | None, as_json: bool) -> None:
    """Compare a model's live results with the pathologist's diagnoses."""
    from ...protocol import Outcome, study

    found = ask_once(data_dir, study.CompareModel(model=key), study.ModelComparison)
    if as_json:
        print_json(dict(found))
        return
    outcomes = (*Outcome, "hidden")
    print_table(
        ("sites by pathology", *(f"called {outcome}" for outcome in Outcome), "still blind"),
        ((name, *(row.get(each, 0) for each in outcomes)) for name, row in found.counts.items()),
    )
    if found.missed:
        click.echo("\nTumour that was called non-tumour:")
        print_measurements(found.missed)
