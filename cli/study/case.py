"""`margent case`: who is on the table, which face is under the probe, and what was found."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..common.options import NEW_FILE, by_option, reason_option
from ..common.output import (
    data_dir_option,
    json_option,
    note,
    print_json,
    print_table,
    write_report,
)
from ..common.study_commands import ask_once, asking
from ..operate.measure import outcome_text
from .labels import print_amendments

if TYPE_CHECKING:
    from ...protocol import Measurement, study
    from ...protocol.commands import Command


@click.group()
def case() -> None:
    """Open, correct, close and review cases."""


def _subcommand(name: str) -> Callable[[Callable], click.Command]:
    return lambda function: case.command(name)(data_dir_option(json_option(function)))


def _plan_options(command: Callable) -> Callable:
    for option in (
        click.option(
            "--sites-per-face",
            type=int,
            default=3,
            help="How many sites to measure on each face. Default: 3.",
        ),
        click.option(
            "--faces",
            metavar="A,B,...",
            help="The faces' names. Default: the usual six, or one for a re-excision.",
        ),
        click.option("--cavity", is_flag=True, help="Living tissue: the dose limits apply."),
    ):
        command = option(command)
    return command


def _plan(cavity: bool, faces: str | None, **values: Any) -> "study.SpecimenPlan":
    from ...protocol import study

    usual = study.SHAVE_FACES if values.get("reexcises") else study.FACES
    return study.SpecimenPlan(
        kind="cavity" if cavity else "specimen",
        faces=tuple(faces.split(",")) if faces else usual,
        **values,
    )


def _change(data_dir: Path | None, code: str, command: "Command | None", as_json: bool) -> None:
    """Send the command, if there is one, then show the case as it now stands."""
    from ...protocol import study

    with asking(data_dir) as ask:
        if command is not None:
            ask(command)
        summary: study.CaseSummary = ask(study.GetCase(case=code))[0]
    if as_json:
        print_json(dict(summary))
        return
    opening, place = summary.header.opening, summary.next_place
    click.echo(f"Case {opening.case}, patient {opening.patient}: {'open' if place else 'closed'}")
    print_table(
        ("specimen", "face", "state", "sites", "planned", "re-excised by"),
        (
            (s.name, f.face, f.state, f.sites, f.planned, ", ".join(f.reexcised_by))
            for s in summary.specimens
            for f in s.faces
        ),
    )
    if command is None and summary.measurements:
        click.echo()
        _print_sites(summary.measurements)
    if command is None and summary.amendments:
        click.echo("\nAmended diagnoses:")
        print_amendments(summary.amendments)
    for each in summary.header.patient_corrections:
        click.echo(
            f"Patient corrected from {each.was} to {each.change.patient} on {each.time:%F} by "
            f"{each.change.by}: {each.change.reason}"
        )
    if summary.notice:
        note(summary.notice)
    if summary.header.simulated:
        note("Simulated or replayed data, not a patient's.")
    for specimen in summary.specimens:
        for face in specimen.faces:
            if face.state == "positive" and not face.settled:
                click.echo(f"{specimen.name} {face.face} is positive, and not re-excised.")
    if place:
        click.echo(f"Next: site {place.number}, {place.specimen} {place.face}")
    note("A point probe samples small spots. Finding no tumour does not prove a clear margin.")


def _print_sites(measurements: Sequence["Measurement"]) -> None:
    print_table(
        ("site", "code", "face", "outcome", "score", "pathology", "id", "notes"),
        (
            (
                *(site.number, site.code, f"{site.specimen} {site.face}"),
                *(outcome_text(m), m.score),
                m.label.diagnosis if m.label else "pending",
                m.id,
                "; ".join(filter(None, (m.void, *m.notes))),
            )
            for m in measurements
            if (site := m.site)
        ),
    )


@_subcommand("open")
@click.argument("code")
@click.option("--patient", required=True, help="The patient's study code, never a name.")
@click.option("--operator", required=True, help="Who measures.")
@click.option(
    "--organ", default="", help="The organ. A model scores only the organs that it is approved for."
)
@click.option("--side", default="", help="The side of the body, such as left.")
@click.option("--dyes", default="", help="Dyes given to the patient.")
@click.option("--notes", default="", help="Any remarks for the case report.")
@click.option("--blind", is_flag=True, help="Hide each result until its site has a diagnosis.")
@click.option("--no-model", is_flag=True, help="Collect spectra without scoring them.")
@_plan_options
def open_case(
    code: str,
    no_model: bool,
    cavity: bool,
    faces: str | None,
    sites_per_face: int,
    data_dir: Path | None,
    as_json: bool,
    **about: Any,
) -> None:
    """Open a case with its first specimen, A. Needs the daemon."""
    from ...protocol import Client, study

    plan = _plan(cavity, faces, sites_per_face=sites_per_face)
    with Client(data_dir) as client:
        client.request(study.OpenCase(case=code, use_model=not no_model, plan=plan, **about))
    _change(data_dir, code, None, as_json)


@_subcommand("confirm")
@click.argument("code")
@click.option("--patient", required=True, help="The patient's study code.")
def confirm(code: str, patient: str, data_dir: Path | None, as_json: bool) -> None:
    """Confirm the open case after a restart or a long pause."""
    from ...protocol import study

    _change(data_dir, code, study.ConfirmCase(case=code, patient=patient), as_json)


@_subcommand("add")
@click.argument("code")
@click.option("--reexcises", nargs=2, metavar="SPECIMEN FACE", help="The face that is shaved.")
@_plan_options
def add(
    code: str, reexcises: tuple[str, str] | None, data_dir: Path | None, as_json: bool, **plan: Any
) -> None:
    """Add a specimen, a re-excision or a cavity, and move to it."""
    from ...protocol import study

    shaved = reexcises and study.FaceRef(specimen=reexcises[0], face=reexcises[1])
    command = study.AddSpecimen(case=code, plan=_plan(reexcises=shaved, **plan))
    _change(data_dir, code, command, as_json)


@_subcommand("face")
@click.argument("code")
@click.argument("specimen")
@click.argument("face")
def select_face(code: str, specimen: str, face: str, data_dir: Path | None, as_json: bool) -> None:
    """Move to another face."""
    from ...protocol import study

    _change(data_dir, code, study.SelectFace(case=code, specimen=specimen, face=face), as_json)


@_subcommand("correct")
@click.argument("code")
@click.argument("number", metavar="SITE", type=int)
@click.argument("specimen")
@click.argument("face")
@by_option
@reason_option
def correct(code: str, data_dir: Path | None, as_json: bool, **change: Any) -> None:
    """Say that a site was on another face. SITE is its number in `case show`."""
    from ...protocol import study

    _change(data_dir, code, study.CorrectSite(case=code, **change), as_json)


@_subcommand("correct-patient")
@click.argument("code")
@click.option("--patient", required=True, help="The right patient's study code.")
@by_option
@reason_option
def correct_patient(code: str, data_dir: Path | None, as_json: bool, **change: Any) -> None:
    """Say that a case belongs to another patient."""
    from ...protocol import study

    _change(data_dir, code, study.CorrectPatient(case=code, **change), as_json)


@_subcommand("note")
@click.argument("measurement", metavar="ID")
@click.argument("text")
@by_option
@click.option("--void", is_flag=True, help="Void the measurement, with TEXT as the reason.")
def annotate(data_dir: Path | None, as_json: bool, **values: Any) -> None:
    """Add a note to a measurement, or void it."""
    from ...protocol import commands, study

    ask_once(data_dir, study.Annotate(**values), commands.Done)
    if as_json:
        print_json(values)
    else:
        click.echo("Voided." if values["void"] else "Noted.")


@_subcommand("close")
@click.argument("code")
def close(code: str, data_dir: Path | None, as_json: bool) -> None:
    """Close the open case."""
    from ...protocol import study

    _change(data_dir, code, study.CloseCase(case=code), as_json)


@_subcommand("show")
@click.argument("code")
def show(code: str, data_dir: Path | None, as_json: bool) -> None:
    """Show each face and each measurement."""
    _change(data_dir, code, None, as_json)


@_subcommand("list")
@click.option(
    "--last",
    "limit",
    type=int,
    default=100,
    metavar="N",
    help="How many cases to list. Default: 100.",
)
@click.option("--find", default="", metavar="TEXT", help="Part of a case, patient or site code.")
def list_cases(limit: int, find: str, data_dir: Path | None, as_json: bool) -> None:
    """List cases, newest first."""
    from ...protocol import study

    found = ask_once(data_dir, study.ListCases(limit=limit, search=find), study.Cases)
    if as_json:
        print_json(dict(found))
        return
    print_table(
        ("case", "patient", "opened (UTC)", "state"),
        (
            (
                c.opening.case,
                c.opening.patient,
                f"{c.opened:%F %H:%M}",
                "closed" if c.closed else "open",
            )
            for c in found.cases
        ),
    )


@_subcommand("report")
@click.argument("code")
@click.option("--out", required=True, type=NEW_FILE, help="The HTML file.")
def report(code: str, out: Path, data_dir: Path | None, as_json: bool) -> None:
    """Write the printable case report."""
    from ...console import case_report

    with asking(data_dir) as ask:
        write_report(case_report(ask, code), out, as_json)
