"""`margent measure` and `margent records`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..common.output import (
    data_dir_option,
    json_option,
    note,
    print_json,
    print_table,
    progress_bars,
)
from .control import obstacles

if TYPE_CHECKING:
    from ...protocol import Client, Measurement, Place


def outcome_text(measurement: "Measurement") -> str:
    """As on the console, a spectrum that no model was meant to score is `recorded`."""
    text = measurement.outcome or "(blind)"
    if measurement.reason == "no-model":
        text = "recorded"
    elif measurement.reason:
        text += f" ({measurement.reason}: {measurement.action})"
    return text + (" VOID" if measurement.void else "")


def print_measurements(measurements: Sequence["Measurement"]) -> None:
    def row(m: "Measurement") -> tuple[object, ...]:
        site = (s := m.site) and f"{s.case} {s.specimen} {s.face}, site {s.number} ({s.code})"
        when = f"{m.time:%Y-%m-%d %H:%M:%S}"
        return m.number, m.id, when, site or m.sample_id, outcome_text(m), m.score, m.elapsed_s

    header = ("no.", "id", "time (UTC)", "sample", "outcome", "score", "seconds")
    print_table(header, map(row, measurements))
    if any(measurement.simulated for measurement in measurements):
        note("Simulated or replayed data, not a patient's.")


@click.command()
@click.option("--count", type=click.IntRange(1), default=1, help="How many measurements to make.")
@click.option(
    "--recipe",
    type=click.Choice(["margin", "bench"], case_sensitive=False),
    default="margin",
    help="margin (the default) is quick enough for surgery. bench is slower and less noisy.",
)
@click.option(
    "--repeat", type=click.IntRange(1), metavar="SITE", help="Repeat this site of the case."
)
@click.option("--name", help="Outside a case, what to call the sample.")
@data_dir_option
@json_option
def measure(
    count: int,
    recipe: Any,
    repeat: int | None,
    name: str | None,
    data_dir: Path | None,
    as_json: bool,
) -> None:
    """Measure the next site of the open case, or on the bench."""
    from ...protocol import Client, Remedy
    from ...spectra import MargentError

    made: list[Measurement] = []
    failure = None
    with Client(data_dir) as client, progress_bars() as progress:
        in_case = client.status().case is not None
        try:
            while len(made) < count:
                progress("Measuring", len(made), count)
                place = _place(client, repeat) if in_case or repeat else None
                made.append(
                    client.measure(place, recipe=recipe, repeat=repeat is not None, name=name)
                )
        except MargentError as error:
            if not made:
                raise
            failure = error  # what was measured is still shown
        status = None if failure or as_json else client.status()
    if as_json:
        print_json({"measurements": made})
    else:
        print_measurements(made)
        remarks = [*dict.fromkeys(m.detail for m in made if m.reason and m.detail)]
        if status:
            remarks += obstacles(status)
            remarks += (
                [f"{status.fault.detail} {Remedy.CLEAR_FAULT.action}"] if status.fault else []
            )
        for remark in dict.fromkeys(remarks):
            if not any(other.startswith(f"{remark} ") for other in remarks):  # said with its remedy
                note(remark)
    if failure:
        raise failure


def _place(client: "Client", repeat: int | None) -> "Place":
    from ...protocol import study

    if (case := client.status().case) is None:
        raise click.ClickException("No case is open. Open one with `margent case open`.")
    if repeat is None:
        return case.next_place
    for measurement in client.ask(study.GetCase(case=case.case), study.CaseSummary).measurements:
        if measurement.site and measurement.site.number == repeat:
            return measurement.site.place
    raise click.ClickException(f"The case has no site {repeat}. See `margent case show`.")


@click.command()
@click.option("--case", help="Only this case.")
@click.option("--last", type=click.IntRange(1, 2**31), metavar="N", help="Only the newest N.")
@data_dir_option
@json_option
def records(case: str | None, last: int | None, data_dir: Path | None, as_json: bool) -> None:
    """List stored measurements, with or without a running daemon."""
    from ...acquisition import Archive
    from ...acquisition.study.case import Case
    from ...protocol import find_data_dir

    with Archive.open(find_data_dir(data_dir)) as archive:
        if case is not None:
            found = Case.load(archive, case).measurements[-(last or 0) :]
        else:
            found = list(archive.newest(last) if last else archive.measurements())
    shown = [measurement.shown() for measurement in found]
    if as_json:
        click.echo(
            f'{{"measurements": [{", ".join(m.model_dump_json() for m in shown)}]}}'.encode()
        )
    else:
        print_measurements(shown)
        for failed in shown:
            if failed.reason not in (None, "no-model") and failed.detail:
                click.echo(f"No. {failed.number} gave no result. {failed.detail}")
