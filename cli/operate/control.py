"""`margent status`, `arm`, `stop` and `shutdown`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..common.output import data_dir_option, json_option, note, print_json, print_table

if TYPE_CHECKING:
    from ...protocol import Client, Status

NOT_READY, NOT_ALIVE = 1, 3
NO_LIGHT_CONTROL = "margent controls no light here: use the instrument's own switches."


@click.command()
@click.option(
    "--wait", "wait_s", type=click.FloatRange(0), default=0, help="Seconds to wait for ready."
)
@data_dir_option
@json_option
def status(wait_s: float, data_dir: Path | None, as_json: bool) -> None:
    """Say whether the daemon is ready to measure.

    The exit code is 0 if it is ready, 1 if it is not ready, and 3 if it is not running.
    """
    from ...protocol import Client, DaemonUnavailableError

    give_up = time.monotonic() + wait_s
    with Client(data_dir, timeout_s=3) as client:
        while True:
            try:
                found, trouble = client.status(), ""
            except DaemonUnavailableError as error:
                found, trouble = None, str(error)
            if (found and found.ready) or time.monotonic() >= give_up:
                break
            time.sleep(0.1)
    if found is None:
        if as_json:
            print_json({"alive": False, "ready": False, "detail": trouble})
        note(trouble)
        raise SystemExit(NOT_ALIVE)
    if as_json:
        print_json({"alive": True, **dict(found)})
    else:
        _print_status(found)
    if not found.ready:
        note("Alive, but not ready. " + " ".join(obstacles(found)))
        raise SystemExit(NOT_READY)


def obstacles(status: "Status") -> list[str]:
    """Each failed check, with the command that puts it right."""
    from ...protocol import Remedy

    advice = {state.kind: f" {Remedy(state.kind).action}" for state in status.procedures}
    return [check.detail + advice.get(check.name, "") for check in status.checks if not check.ok]


def _tissue_text(status: "Status") -> str:
    if status.instrument.folder:
        return f"{'Living' if status.living else 'Excised'} tissue. {NO_LIGHT_CONTROL}"
    if not status.living:
        return "Excised tissue: no dose limits. On living tissue, use `margent arm --living`."
    if status.case and status.case.cavity:
        return "Living tissue: the case is at a cavity, so the dose limits apply."
    return "Living tissue: the dose limits apply until `margent arm --excised`."


def _print_status(status: "Status") -> None:
    rig = status.instrument
    armed = f"armed for {status.armed_for_s:.0f} s" if status.armed else "disarmed"
    click.echo(f"{'Ready' if status.ready else 'Not ready'}: {rig.id}, probe {rig.probe_id}")
    if rig.folder:
        click.echo(f"Watching {rig.folder}")
    else:
        simulated = ", SIMULATED" * rig.simulated
        click.echo(f"Light {status.light}, {armed}, {status.activity}{simulated}")
    click.echo(_tissue_text(status))
    if status.fault:
        click.echo(f"Fault: {status.fault.detail} Put it right, then run `margent arm`.")
    if case := status.case:
        place = case.next_place
        click.echo(f"Case {case.case}: next is site {place.number}, {place.specimen} {place.face}")
        if not case.confirmed:
            click.echo("It takes no measurement until `margent case confirm`.")
    print_table(
        ("check", "state", "detail"),
        ((check.name, "ok" if check.ok else "FAILED", check.detail) for check in status.checks),
    )


@click.command()
@click.option("--living", is_flag=True, help="The probe will touch a patient: apply dose limits.")
@click.option("--excised", is_flag=True, help="The tissue is excised: lift the dose limits.")
@data_dir_option
@json_option
def arm(living: bool, excised: bool, data_dir: Path | None, as_json: bool) -> None:
    """Allow the laser to fire, also after a fault that has been put right.

    With neither option, the kind of tissue stays as it is.
    """
    from ...protocol import Client

    if living and excised:
        raise click.UsageError("Give --living or --excised, not both.")
    with Client(data_dir) as client:
        client.arm(living=living, excised=excised)
        now = client.status()
    if as_json:
        print_json({"armed": True, "armed_for_s": now.armed_for_s, "living": now.living})
    elif now.instrument.folder:
        click.echo(_tissue_text(now))
    else:
        lapse = f"It lapses after {now.armed_for_s:.0f} s without a measurement."
        click.echo(f"Armed. {lapse}" if now.instrument.source else "Ready. This rig has no laser.")
        click.echo(_tissue_text(now))


@click.command()
@data_dir_option
@json_option
def stop(data_dir: Path | None, as_json: bool) -> None:
    """Switch the light off and disarm."""
    from ...protocol import Client, DaemonUnavailableError

    try:
        with Client(data_dir) as client:
            client.stop()
            watching = _only_watches(client)
    except DaemonUnavailableError as error:
        raise click.ClickException(
            f"{error} This command switched nothing off. When a daemon dies or freezes while "
            "armed, its guardian process switches the laser off within 5 s and says so in "
            "daemon.log. If in doubt, turn the laser off at its key."
        ) from None
    if as_json:
        print_json({"light": "unknown" if watching else "off", "armed": False})
    else:
        click.echo(NO_LIGHT_CONTROL if watching else "Light off, disarmed.")


def _only_watches(client: "Client") -> bool:
    """Then no command may say that the light is off."""
    from ...spectra import MargentError

    try:
        return client.status().instrument.folder is not None
    except MargentError:
        return False


@click.command()
@data_dir_option
@json_option
def shutdown(data_dir: Path | None, as_json: bool) -> None:
    """Switch the light off, then end the daemon."""
    from ...protocol import Client

    with Client(data_dir) as client:
        local = not client.is_remote
        watching = _only_watches(client)
        client.shutdown()
    give_up = time.monotonic() + 15
    while local and client.path.exists():
        if time.monotonic() > give_up:
            raise click.ClickException("The light is off, but the daemon has not ended. Kill it.")
        time.sleep(0.02)
    if as_json:
        print_json({"light": "unknown" if watching else "off", "alive": False})
    else:
        click.echo(f"{NO_LIGHT_CONTROL if watching else 'Light off.'}\nmargent has shut down.")
