"""`margent calibrate fit`: a Raman calibration from recorded files."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..common.options import EXISTING_FILE, NEW_FILE
from ..common.output import json_option, note, print_json
from ..common.reading import reading_options

if TYPE_CHECKING:
    from ...calibration.fitting import FileCalibration

Named = tuple[str, Path]


def _named_option(flag: str, example: str, description: str) -> Any:
    def parse(
        context: click.Context, option: click.Parameter, given: Sequence[str]
    ) -> Named | None:
        if len(given) > 1:
            raise click.BadParameter("Give it once.")
        if not given:
            return None
        name, _, path = given[0].partition("=")
        if not (name and path):
            raise click.BadParameter(f"Say what the file holds, as in {flag} {example}=FILE.")
        # A shell leaves ~ alone after the equals sign.
        return name.strip(), EXISTING_FILE(str(Path(path).expanduser()), option, context)

    return click.option(flag, metavar="NAME=FILE", multiple=True, callback=parse, help=description)


@click.command()
@_named_option(
    "--lamp", "neon", "Gives the wavelength axis: neon, argon, krypton, hg-ar or mercury."
)
@_named_option(
    "--standard",
    "polystyrene",
    "Gives the true laser line: acetaminophen, acetonitrile, benzonitrile, calcite, cyclohexane, "
    "naphthalene, polystyrene or silicon. Without a lamp, acetaminophen gives the axis.",
)
@_named_option(
    "--response", "srm2241", "Gives the response: srm2241, srm2242, or lamp with --certificate."
)
@click.option(
    "--certificate", type=EXISTING_FILE, help="The certified curve of the response source."
)
@click.option(
    "--certificate-unit",
    type=click.Choice(["W/nm", "photons/nm", "W/cm-1", "photons/cm-1"], case_sensitive=False),
    help="The certificate's unit, where its file does not state one.",
)
@click.option(
    "--dark",
    type=EXISTING_FILE,
    help="A dark for the lamp, and for other recordings that have none.",
)
@click.option("--standard-dark", type=EXISTING_FILE, help="A dark for the standard alone.")
@click.option("--response-dark", type=EXISTING_FILE, help="A dark for the response source alone.")
@click.option(
    "--ignore-stored-dark",
    is_flag=True,
    help="Ignore the files' own dark columns. The response's is still used if it holds no light.",
)
@click.option(
    "--laser-nm",
    type=click.FloatRange(200, 1600),
    help="The nominal laser line. Default: the one in the file's header, else 785.",
)
@click.option(
    "--range",
    "range_cm1",
    type=(float, float),
    default=(800, 1800),
    metavar="LOW HIGH",
    help="The Raman shifts in cm-1 that the response must cover. Default: 800 1800.",
)
@click.option(
    "--out", type=NEW_FILE, help="Write the calibration as a CSV, for `margent calibrate apply`."
)
@click.option("--report", type=NEW_FILE, help="Write an HTML report of lines and response.")
@reading_options(without=("laser_nm", "label_sheet", "axis", "y_quantity"))
@json_option
def fit(
    lamp: Named | None,
    standard: Named | None,
    response: Named | None,
    certificate: Path | None,
    certificate_unit: str | None,
    dark: Path | None,
    standard_dark: Path | None,
    response_dark: Path | None,
    ignore_stored_dark: bool,
    laser_nm: float | None,
    range_cm1: tuple[float, float],
    out: Path | None,
    report: Path | None,
    reading: dict[str, Any],
    as_json: bool,
) -> None:
    """Fit a Raman axis, laser line and response from recorded files.

    Lines are identified by their pattern, so a file of pixels and counts is enough.

    \b
      margent calibrate fit --lamp neon=ne.txt --standard polystyrene=ps.txt \\
          --response srm2241=glass.txt --report calibration.html
    """
    if not (lamp or standard or response):
        raise click.UsageError("Give --lamp neon=FILE, or --standard acetaminophen=FILE.")
    for flag, value, needed, partner in (
        ("--standard-dark", standard_dark, "--standard", standard),
        ("--response-dark", response_dark, "--response", response),
        ("--certificate", certificate, "--response", response),
        ("--certificate-unit", certificate_unit, "--certificate", certificate),
    ):
        if value and not partner:
            raise click.UsageError(f"{flag} needs {needed}.")
    if out and report and out.resolve() == report.resolve():
        raise click.UsageError("--out and --report name one file. Give each its own.")

    from ...calibration import fitting
    from ...spectra import atomic_path, refuse_overwrite

    named = {"Lamp": lamp, "Standard": standard, "Response": response}
    sources = {f"{role} file": given[1] for role, given in named.items() if given}
    for output in filter(None, (out, report)):
        refuse_overwrite(output, *sources.values(), dark, standard_dark, response_dark, certificate)
    result = fitting.calibrate_files(
        lamp=lamp and fitting.Input(*lamp),
        standard=standard and fitting.Input(*standard, standard_dark),
        response=response and fitting.Input(*response, response_dark),
        certificate=certificate and fitting.read_certificate(certificate, certificate_unit),
        dark=dark,
        stored_darks=not ignore_stored_dark,
        laser_nm=laser_nm,
        required_cm1=range_cm1,
        reading=reading,
    )
    calibration, columns = result.calibration, result.columns()
    if out:
        fitting.write_calibration(result, out)
    if report:
        facts = {role: path.name for role, path in sources.items()}
        page = fitting.calibration_report(calibration, facts=facts, pixel=sorted(result.pixel))
        with atomic_path(report) as scratch:
            scratch.write_text(page, encoding="utf-8")

    if as_json:
        print_json({**columns, **_figures(result)})
    else:
        for name, text in calibration.summary().items():
            click.echo(f"{name:11}{text}")
    for warning in calibration.warnings():
        note(warning)


def _figures(result: "FileCalibration") -> dict[str, Any]:
    calibration = result.calibration
    axis, laser = calibration.axis, calibration.laser
    return {
        "rms_nm": axis.rms_nm,
        "held_out_nm": axis.held_out_nm,
        "order": axis.order,
        "laser_nm": laser and laser.laser_nm,
        "laser_spread_nm": laser and laser.spread_nm,
        "nominal_laser_nm": calibration.nominal_laser_nm,
        "supported_cm1": calibration.supported_cm1,
        "lines": [result.renumbered(line) for line in axis.lines],
        "bands": [result.renumbered(band) for band in laser.bands] if laser else [],
        "warnings": calibration.warnings(),
    }
