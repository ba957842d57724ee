"""`margent console`: the technician's and the surgeon's pages, in a browser."""

import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..common.options import together
from ..common.output import data_dir_option, json_option, note, print_json

if TYPE_CHECKING:
    from ...console import Console, SpotPicker
    from ...simulators import SimulatedService

console_options = together(
    click.option(
        "--port",
        type=click.IntRange(1024, 65535),
        help="The console's port. Default: any free one.",
    ),
    click.option("--surgeon", is_flag=True, help="Start on the surgeon's page."),
    click.option("--no-browser", is_flag=True, help="Only print the address."),
)


@click.command()
@console_options
@data_dir_option
@json_option
def console(data_dir: Path | None, **pages: Any) -> None:
    """Serve the technician's and the surgeon's pages, on this computer only."""
    from ...protocol import find_data_dir
    from ...protocol.connection import CONNECTION_FILE

    folder = find_data_dir(data_dir)
    if not (folder / CONNECTION_FILE).exists():
        note(f"No daemon is running in {folder} yet. The pages wait for `margent serve`.")
    run_console(folder, threading.Event(), **pages)


def run_console(
    folder: Path,
    ended: threading.Event,
    *,
    port: int | None,
    surgeon: bool,
    no_browser: bool,
    as_json: bool,
) -> None:
    with open_console(folder, port or 0) as running:
        address = running.invite("/surgeon" if surgeon else "/")
        _show(address, ended, browser=not no_browser, as_json=as_json)


def open_console(
    data_dir: Path, port: int = 0, picker: "SpotPicker | None" = None
) -> "closing[Console]":
    from ...classifier.method import METHODS
    from ...classifier.reports.assignments import assigned_bands
    from ...console import Console, Extras
    from ...protocol import Modality
    from .calibrate import calibration_html

    def journal_command(words: Sequence[str], options: Mapping[str, object]) -> list[str]:
        program = [sys.executable, "-P", "-m", "margent.cli", *words, "--journal"]
        given = {"data-dir": data_dir, **options}
        return [*program, *(f"--{name}={value}" for name, value in given.items() if value)]

    def prepare(name: str, modality: Modality, x: Any, y: Any) -> tuple[Any, Any]:
        from ...classifier.training.preparations import preparation_steps
        from ...spectra.preprocessing import Chain

        chain = Chain(preparation_steps(name, x, modality), x)
        return chain.x, chain(y)[0]

    extras = Extras(
        bands={modality: assigned_bands(modality) for modality in Modality},
        methods=[*METHODS],
        journal_command=journal_command,
        calibration_report=lambda record_id: calibration_html(data_dir, record_id),
        prepare=prepare,
        picker=picker,
    )
    return closing(Console(data_dir, extras, port))


def show_demo(service: "SimulatedService") -> None:
    """Open a case on a simulated specimen with the service's model, until Ctrl-C."""
    from ...protocol import study
    from .demo_specimen import spot_picker

    client, card = service.client, service.client.status().model
    assert card is not None
    organ = "simulated tissue"
    client.request(study.ApproveModel(model=card.hash, by="demo", organs=(organ,), living=True))
    client.request(study.ActivateModel(model=card.hash))
    client.request(
        study.OpenCase(
            case="DEMO-1",
            patient="SIM-001",
            operator="demo",
            organ=organ,
            plan=study.SpecimenPlan(sites_per_face=2),
        )
    )
    client.arm()
    with open_console(service.data_dir, picker=spot_picker(service)) as running:
        _show(running.invite("/surgeon"), service.daemon.shutdown_requested)


def _show(
    address: str, ended: threading.Event, *, browser: bool = True, as_json: bool = False
) -> None:
    from .serve import wait_for_signal_or

    if as_json:
        print_json({"address": address})
    else:
        click.echo(f"The console is at {address}")
    note("That address works only once. Ctrl-C ends the console.")
    with ExitStack() as held:
        if browser:
            try:
                _open_browser(address, held)
            except OSError:
                note("No browser was started. Open the address yourself.")
        wait_for_signal_or(ended)


def _open_browser(address: str, held: ExitStack) -> None:
    """Other accounts can read a browser's command line, so the address goes in a private file."""
    import tempfile
    import webbrowser

    # In the home folder, which is all that a sandboxed browser may read.
    folder = tempfile.TemporaryDirectory(prefix="margent-console-", dir=Path.home())
    page = Path(held.enter_context(folder)) / "open.html"
    page.write_text(f'<meta http-equiv="refresh" content="0;url={address}">', encoding="utf-8")
    # On a thread, since some browsers do not return until they are closed.
    threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()
