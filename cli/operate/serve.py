"""`margent serve`: the daemon, in the foreground."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..common.options import EXISTING_FILE, SIMULATED_RIG, seed_option, together
from ..common.output import data_dir_option, json_option, note, print_json, progress_bars
from ..common.reading import reading_options
from .control import NO_LIGHT_CONTROL

if TYPE_CHECKING:
    from ...acquisition import Daemon, Settings

daemon_options = together(
    click.option("--config", type=EXISTING_FILE, help="A rig's settings file."),
    click.option("--simulate", type=SIMULATED_RIG, help="Run a simulated rig of this kind."),
    click.option(
        "--replay",
        type=click.Path(exists=True, path_type=Path),
        help="Measure these recorded spectra in turn.",
    ),
    click.option(
        "--model", type=EXISTING_FILE, help="Score with this model. Default: the active one."
    ),
    seed_option,
    click.option(
        "--speed",
        type=click.FloatRange(1, 200),
        default=1,
        help="Run the simulated rig this many times as fast.",
    ),
    click.option(
        "--watch",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        metavar="FOLDER",
        help="Measure each file that the instrument's own program saves here.",
    ),
    click.option(
        "--modality",
        type=click.Choice(["raman", "ftir"], case_sensitive=False),
        help="With --watch: the kind of spectra.",
    ),
    click.option("--pattern", help="With --watch: read only such names, as in '*.spc'."),
    click.option(
        "--calibration", type=EXISTING_FILE, help="With --watch: apply this fitted calibration."
    ),
    click.option("--dark", type=EXISTING_FILE, help="With --calibration: a dark for the files."),
    click.option(
        "--dark-subtracted",
        is_flag=True,
        help="With --calibration: the files' dark is already subtracted.",
    ),
    reading_options(),
)


@click.command()
@daemon_options
@data_dir_option
@json_option
def serve(data_dir: Path | None, as_json: bool, **rig: Any) -> None:
    """Run the daemon, which operates one rig. It starts disarmed."""
    from ...protocol import find_data_dir

    folder = find_data_dir(data_dir)
    with running_daemon(folder, **rig) as daemon:
        if as_json:
            print_json({"data_dir": folder, **dict(daemon.status())})
        announce(daemon)
        wait_for_signal_or(daemon.shutdown_requested)


@contextmanager
def running_daemon(
    folder: Path,
    *,
    config: Path | None,
    simulate: str | None,
    replay: Path | None,
    model: Path | None,
    seed: int,
    speed: float,
    reading: dict[str, Any],
    watch: Path | None,
    **watching: Any,
) -> Iterator["Daemon"]:
    if sum(source is not None for source in (config, simulate, replay, watch)) != 1:
        raise click.UsageError("Give exactly one of --config, --simulate, --replay and --watch.")
    watching = {name: value for name, value in watching.items() if value}
    if watching and not watch:
        raise click.UsageError(f"--{min(watching).replace('_', '-')} goes only with --watch.")
    if reading and config:
        raise click.UsageError(f"With --config, set {min(reading)} in the file's [technique].")
    from ...acquisition import Daemon, Settings

    with ExitStack() as running:
        if simulate:
            from ...simulators import SimulatedService

            with progress_bars() as progress:
                service = SimulatedService(
                    simulate,
                    folder,
                    model=model,
                    seed=seed,
                    speed=speed,
                    progress=progress,
                    service={"time_scale": speed},
                )
            daemon = running.enter_context(service).daemon
        elif replay:
            from ...simulators import Replay
            from ...spectra import read

            spectra = read(replay, **reading)
            for warning in spectra.meta.get("warnings", ()):
                note(warning)
            rig = Replay(spectra)
            daemon = Daemon(Settings(rig=rig.settings), folder, model=model, spectrometer=rig)
            running.enter_context(daemon)
        else:
            settings = Settings.load(config) if config else _watching(watch, watching | reading)
            daemon = running.enter_context(Daemon(settings, folder, model=model))
        yield daemon


def _watching(folder: Path | None, options: dict[str, Any]) -> "Settings":
    from ...acquisition import Settings

    if "modality" not in options:
        raise click.UsageError("With --watch, give --modality raman or --modality ftir.")
    if "label_sheet" in options:
        raise click.UsageError("A watched folder takes no --label-sheet. See `margent labels`.")
    rig = {name: options.pop(name) for name in ("modality", "pattern") if name in options}
    return Settings.model_validate(
        {"rig": {"type": "folder", "folder": folder, **rig}, "technique": options}
    )


def announce(daemon: "Daemon") -> None:
    status = daemon.status()
    note(
        f"Serving {status.instrument.id} from {daemon.data_dir}. "
        "Ctrl-C or `margent shutdown` ends it."
    )
    if watched := status.instrument.folder:
        note(f"Watching {watched} for new files. {NO_LIGHT_CONTROL}")
    for check in status.checks:
        if not check.ok:
            note(f"Not ready: {check.detail}")


def wait_for_signal_or(ended: threading.Event) -> None:
    """Turn Ctrl-C, a closed terminal and a service manager's stop into an orderly end."""
    signalled = []  # not the event: its lock may be held by the code that a signal interrupts
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda *_: signalled.append(True))
    while not (signalled or ended.wait(0.05)):
        pass
