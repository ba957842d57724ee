"""`margent doctor`: is this computer ready to run this rig?"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..common.options import EXISTING_FILE
from ..common.output import data_dir_option, json_option, print_json, print_table

if TYPE_CHECKING:
    from ...acquisition import Settings
    from ...protocol import Check


@click.command()
@click.argument("settings_file", metavar="[RIG.toml]", type=EXISTING_FILE, required=False)
@click.option("--config", type=EXISTING_FILE, help="The rig's settings file.")
@data_dir_option
@json_option
def doctor(
    settings_file: Path | None, config: Path | None, data_dir: Path | None, as_json: bool
) -> None:
    """Check the settings and try each device, without light. It switches the laser off."""
    from ...protocol import find_data_dir

    if (path := config or settings_file) is None:
        raise click.UsageError("Name the rig's settings file with --config.")
    examine_and_report(path, find_data_dir(data_dir), as_json)


def examine_and_report(path: Path, data_dir: Path, as_json: bool) -> None:
    checks = list(_examine(path, data_dir))
    failures = [check for check in checks if not check.ok]
    if as_json:
        print_json({"ok": not failures, "checks": checks})
    else:
        rows = ((check.name, "ok" if check.ok else "FAILED", check.detail) for check in checks)
        print_table(("check", "state", "detail"), rows)
    if failures:
        raise click.ClickException("\n".join(dict.fromkeys(check.detail for check in failures)))


def _examine(path: Path, data_dir: Path) -> Iterator["Check"]:
    import os

    from ...acquisition import Settings
    from ...acquisition.storage.data_dir import check_disk
    from ...protocol import Check
    from ...spectra import MargentError

    name = "settings"
    try:
        settings = Settings.load(path)
        yield Check(name=name, ok=True, detail=f"Rig type {settings.rig.type}")
        existing = next(folder for folder in (data_dir, *data_dir.parents) if folder.exists())
        writable = existing.is_dir() and os.access(existing, os.W_OK)
        remedy = "" if writable else " cannot be written. Choose another with --data-dir."
        yield Check(name="data folder", ok=writable, detail=f"{data_dir}{remedy}")
        yield check_disk(existing, settings.service.min_free_mb)
        name = "rig"
        yield from _examine_rig(settings)
    except MargentError as error:
        yield Check(name=name, ok=False, detail=str(error))


def _examine_rig(settings: "Settings") -> Iterator["Check"]:
    from contextlib import closing

    from ...acquisition.instrument.exposure_guard import SCORING_S
    from ...acquisition.storage.data_dir import holding_devices
    from ...calibration import technique_for
    from ...calibration.saved_files import SavedFiles
    from ...protocol import Check, NoResultError

    rig = settings.new_rig()
    with holding_devices(settings.rig.addresses()), closing(rig):
        try:
            rig.connect()
        except NoResultError as error:
            checks = rig.check().checks  # goes on past the first device that failed
            yield from checks
            if all(check.reason is not error.reason for check in checks):
                yield Check(name="connection", ok=False, detail=error.detail, reason=error.reason)
            return
        yield from rig.check().checks
        instrument = rig.describe()
        kind = technique_for(instrument)
        technique = kind(settings.technique_as(kind.Settings), instrument)
        if isinstance(technique, SavedFiles):
            names = ", ".join(path.name for path in technique.aids())
            yield Check(name="reading", ok=True, detail=names and f"With {names}")
            return
        needed_s = sum(rig.estimate(each).duration_s for each in technique.plan("margin", None))
    fits = needed_s + SCORING_S <= settings.service.deadline_s
    detail = f"Needs {needed_s:.1f} s of the {settings.service.deadline_s:g} s deadline."
    yield Check(
        name="margin recipe", ok=fits, detail=detail + ("" if fits else " Shorten the recipe.")
    )
