"""`margent labels` and `margent export`: pathology out and in, and the study as a table."""

import getpass
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...spectra.wording import counted
from ..common.case_choice import case_options, journal_spectra
from ..common.options import EXISTING_FILE, NEW_FILE, by_option, reason_option
from ..common.output import (
    data_dir_option,
    json_option,
    note,
    print_json,
    print_table,
    progress_bars,
)
from ..common.study_commands import ask_once, asking

if TYPE_CHECKING:
    from ...protocol import study
    from ...spectra import Spectra

_MEANINGS = ("tumour", "non-tumour", "excluded", "pending")


@click.group()
def labels() -> None:
    """Send sites to pathology, and take in the diagnoses."""


@labels.command()
@click.option("--out", required=True, type=NEW_FILE, help="An .xlsx or .csv file.")
@click.option("--case", help="Only this case.")
@click.option("--pending", is_flag=True, help="Only sites that have no diagnosis yet.")
@data_dir_option
@json_option
def worklist(
    out: Path, case: str | None, pending: bool, data_dir: Path | None, as_json: bool
) -> None:
    """Write the sheet for the pathologist. It shows no outcome."""
    from ...protocol import study
    from ...protocol.worklist import whole_worklist, worklist_file
    from ...spectra import atomic_path

    if out.exists():
        raise click.ClickException(f"{out} exists, and may hold diagnoses. Name a new file.")
    with asking(data_dir) as ask:
        found = whole_worklist(ask, study.GetWorklist(case=case, pending_only=pending))
    with atomic_path(out) as scratch:
        scratch.write_bytes(worklist_file(found, workbook=out.suffix.lower() == ".xlsx"))
    if as_json:
        print_json({"worklist": out, "sites": len(found.rows)})
    else:
        click.echo(f"Wrote {counted(len(found.rows), 'site')} to {out}")


@labels.command("import")
@click.argument("file", type=EXISTING_FILE)
@click.option("--tumour", multiple=True, metavar="A,B", help="Diagnoses that mean tumour.")
@click.option("--non-tumour", multiple=True, metavar="A,B", help="Diagnoses that mean non-tumour.")
@click.option("--excluded", multiple=True, metavar="A,B", help="Diagnoses left out of training.")
@click.option("--pending", multiple=True, metavar="A,B", help="Words that mean no diagnosis yet.")
@click.option("--amend", is_flag=True, help="Let rows replace different stored diagnoses.")
@click.option("--by", help="Who amends. Default: the name of this account.")
@click.option("--reason", default="", help="Why the diagnoses are amended.")
@click.option("--dry-run", is_flag=True, help="Only say what would happen.")
@data_dir_option
@json_option
def import_labels(
    file: Path,
    amend: bool,
    by: str | None,
    reason: str,
    dry_run: bool,
    data_dir: Path | None,
    as_json: bool,
    **given: tuple[str],
) -> None:
    """Import the pathologist's CSV or XLSX: every row, or none."""
    from ...protocol import study
    from ...protocol.worklist import read_label_sheet

    rows, unread = read_label_sheet(file)
    whole = {row.diagnosis.casefold() for row in rows}
    meanings: dict[str, str] = {}
    for option, texts in given.items():
        for text in texts:  # a diagnosis may have a comma of its own
            for name in [text] if text.casefold() in whole else text.split(","):
                meaning = option.replace("_", "-")
                if meanings.setdefault(name.strip().casefold(), meaning) != meaning:
                    raise click.UsageError(f"{name!r} is given two meanings. Give it one.")
    signature = {"by": by or (getpass.getuser() if amend else None), "reason": reason}
    command = study.ImportLabels.model_validate(
        {"rows": rows, "meanings": meanings, "amend": amend, "dry_run": dry_run, **signature}
    )
    for line in unread:
        note(f"Below the table, and not read. {line}")
    report = ask_once(data_dir, command, study.LabelReport)
    _show(report, as_json)
    if report.problems:
        first = report.problems[0]
        raise click.ClickException(
            f"Nothing was imported, because of {counted(len(report.problems), 'faulty row')}. "
            f"Line {_line(first)}: {first.detail} See `margent labels import --help`."
        )


@labels.command()
@click.argument("site")
@by_option
@reason_option
@data_dir_option
@json_option
def withdraw(data_dir: Path | None, as_json: bool, **values: str) -> None:
    """Make a site pending again. SITE is its cassette code."""
    from ...protocol import study

    _show(ask_once(data_dir, study.WithdrawLabel(**values), study.LabelReport), as_json)


@labels.command()
@data_dir_option
@json_option
def meanings(data_dir: Path | None, as_json: bool) -> None:
    """List what each diagnosis has been taken to mean."""
    from ...protocol import study

    found = ask_once(data_dir, study.ListMeanings(), study.Meanings)
    if as_json:
        print_json(dict(found))
    else:
        _print_wordings(found.meanings)


@labels.command("correct-meaning")
@click.argument("diagnosis")
@click.argument("meaning", type=click.Choice(_MEANINGS, case_sensitive=False))
@by_option
@reason_option
@click.option("--dry-run", is_flag=True, help="Only say what would happen.")
@data_dir_option
@json_option
def correct_meaning(data_dir: Path | None, as_json: bool, **values: Any) -> None:
    """Give a diagnosis another meaning, at every site that has it and in later sheets."""
    from ...protocol import study

    _show(ask_once(data_dir, study.CorrectMeaning(**values), study.LabelReport), as_json)


def _show(report: "study.LabelReport", as_json: bool) -> None:
    if as_json:
        print_json(dict(report))
        return
    if report.wordings:
        _print_wordings(report.wordings)
        counts = ", ".join(f"{report.classes.get(name, 0)} {name}" for name in _MEANINGS)
        click.echo(f"By class: {counts}.\n")
    if report.amendments:
        print_amendments(report.amendments)
    if report.problems:
        rows = ((_line(each), each.kind, each.detail) for each in report.problems)
        print_table(("line", "problem", "detail"), rows)
    click.echo(
        f"{'Stored' if report.stored else 'Not stored'}: {report.new} new, {report.amended} "
        f"amended, {report.unchanged} unchanged, {report.pending} pending."
    )


def _line(problem: "study.LabelProblem") -> str:
    return f"{problem.line} of {problem.worksheet}" if problem.worksheet else str(problem.line)


def _print_wordings(wordings: "Sequence[study.Wording]") -> None:
    rows = ((each.diagnosis, each.meaning or "?", each.sites) for each in wordings)
    print_table(("diagnosis", "means", "sites"), rows)


def print_amendments(amendments: "Sequence[study.Amendment]") -> None:
    print_table(
        ("case", "site", "was", "now", "by", "when (UTC)", "why"),
        (
            (
                *(each.case, each.site, each.was.worded, each.now.worded, each.now.by),
                f"{each.time:%F %H:%M}",
                f"{each.now.reason} {'UNDOES AN EARLIER AMENDMENT' * each.undoes}".strip(),
            )
            for each in amendments
        ),
    )


@click.command()
@click.option("--out", required=True, type=NEW_FILE, help="The table to write.")
@click.option(
    "--diagnoses",
    is_flag=True,
    help="Label with the pathologist's words, not tumour or non-tumour.",
)
@click.option("--bench", is_flag=True, help="Write the spectra measured outside cases instead.")
@case_options
@data_dir_option
@json_option
def export(
    out: Path,
    diagnoses: bool,
    bench: bool,
    choice: dict[str, Any],
    data_dir: Path | None,
    as_json: bool,
) -> None:
    """Write the cases' spectra as a table, with patients and labels."""
    from dataclasses import replace

    from ...acquisition.study.export import REFUSED
    from ...spectra import write_table

    if bench and (diagnoses or choice):
        raise click.UsageError("Bench spectra belong to no case. Give --bench with --out alone.")
    spectra = _bench_spectra(data_dir) if bench else journal_spectra(data_dir, choice)
    write_table(replace(spectra, labels=spectra.meta["diagnoses"]) if diagnoses else spectra, out)
    for warning in spectra.meta["warnings"]:
        note(warning)
    pending, refused = map([*(spectra.labels or ())].count, ("", REFUSED))
    if as_json:
        counts = {"spectra": len(spectra), "pending": pending, "refused": refused}
        print_json({"table": out, **counts, "warnings": spectra.meta["warnings"]})
    elif bench:
        click.echo(f"Wrote {counted(len(spectra), 'bench spectrum')} to {out}.")
    else:
        click.echo(
            f"Wrote {counted(len(spectra), 'spectrum')} to {out}, with {pending} awaiting "
            f"pathology and {refused} labelled {REFUSED} for giving no result."
        )


def _bench_spectra(data_dir: Path | None) -> "Spectra":
    from ...acquisition import Archive
    from ...acquisition.study.bench_export import bench_table
    from ...protocol import find_data_dir

    with Archive.open(find_data_dir(data_dir)) as archive, progress_bars() as progress:
        return bench_table(archive, progress)
