"""`margent erase`: remove a patient who has withdrawn consent."""

from pathlib import Path

import click

from ...spectra.wording import counted
from ..common.options import by_option, reason_option
from ..common.output import data_dir_option, json_option, print_json
from ..common.study_commands import asking

_ANSWER_S = 3600  # the whole journal is written anew


@click.command()
@click.option("--patient", required=True, help="The patient's study code.")
@by_option
@reason_option
@click.option("--yes", is_flag=True, help="Really erase. Without it, only say what would go.")
@data_dir_option
@json_option
def erase(yes: bool, data_dir: Path | None, as_json: bool, **values: str) -> None:
    """Remove a patient's spectra, codes, notes and labels for good."""
    from ...protocol import study

    with asking(data_dir, timeout_s=_ANSWER_S) as ask:
        found: study.Erased = ask(study.ErasePatient(**values, dry_run=not yes))[0]
    if as_json:
        print_json(dict(found))
    else:
        click.echo(
            f"{'Erased' if found.done else 'Would erase'} "
            f"{counted(found.erasure.measurements, 'measurement')} in "
            f"{counted(found.erasure.cases, 'case')}.\n"
            "These may still hold the patient's data:"
        )
        for entry in found.models:
            click.echo(f"  model {entry.card.hash[:12]} ({entry.name}) and its validation report")
        for number in found.bench:
            click.echo(f"  measurement {number}, which is in no case but mentions the patient")
        for file in found.backups:
            click.echo(f"  backup {file}")
        click.echo(
            "  case reports, worklists and exported tables that were saved, and any other copy of "
            "the data folder or of a backup"
        )
    if not found.done:
        raise click.ClickException("Nothing was erased. It cannot be undone; to go on, add --yes.")
