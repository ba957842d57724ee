"""`margent backup`, `restore`, `verify`, `salvage` and `grant`."""

import re
from pathlib import Path

import click

from ...spectra.wording import counted
from ..common.options import EXISTING_FILE, NEW_FILE
from ..common.output import (
    data_dir_option,
    json_option,
    note,
    print_json,
    print_table,
    progress_bars,
)


def _report(what: str, chain: tuple[int, str], as_json: bool, **more: object) -> None:
    entries, last_hash = chain
    if as_json:
        print_json({"entries": entries, "last_hash": last_hash, **more})
    else:
        click.echo(f"{what}: {counted(entries, 'entry')}, chain intact.\nLast hash: {last_hash}")


@click.command()
@click.argument("file", type=NEW_FILE)
@data_dir_option
@json_option
def backup(file: Path, data_dir: Path | None, as_json: bool) -> None:
    """Copy the journal to FILE and verify the copy. The daemon may keep running."""
    from ...acquisition import back_up
    from ...protocol import find_data_dir

    with progress_bars() as progress:
        chain = back_up(find_data_dir(data_dir), file, progress)
    _report(f"Backed up to {file}", chain, as_json)


@click.command()
@click.argument("file", type=EXISTING_FILE)
@data_dir_option
@json_option
def restore(file: Path, data_dir: Path | None, as_json: bool) -> None:
    """Verify a backup and make it the journal of a new data folder."""
    from ... import acquisition
    from ...protocol import find_data_dir

    folder = find_data_dir(data_dir)
    with progress_bars() as progress:
        chain = acquisition.restore(file, folder, progress)
    _report(f"Restored into {folder}", chain, as_json)


def _as_hash(_context: click.Context, _option: click.Parameter, text: str | None) -> bytes | None:
    if text is None:
        return None
    if not re.fullmatch(r"[0-9a-f]{64}", text := "".join(text.lower().split())):
        raise click.BadParameter("Give all 64 digits and letters of a hash that `verify` printed.")
    return bytes.fromhex(text)


@click.command()
@click.option(
    "--hash",
    "noted",
    metavar="HASH",
    callback=_as_hash,
    help="A last hash that was printed earlier. Check that the journal still holds it.",
)
@data_dir_option
@json_option
def verify(noted: bytes | None, data_dir: Path | None, as_json: bool) -> None:
    """Check that nothing in the journal was changed or removed."""
    from ...acquisition import Archive
    from ...acquisition.study.erasure import erasures
    from ...protocol import find_data_dir

    with Archive.open(find_data_dir(data_dir)) as archive, progress_bars() as progress:
        chain = archive.journal.verify(progress)
        erased, lost = erasures(archive), len(archive.lost)
        found = archive.journal.find_hash(noted) if noted else None
    if noted and not found:
        raise click.ClickException(
            "No entry has that hash. Check your copy of it and the data folder. If both are right, "
            "the journal was rewritten or cut back, so compare it with a backup."
        )
    _report(
        "Verified",
        chain,
        as_json,
        **({"erasures": erased} if erased else {}),
        **({"lost": lost} if lost else {}),
        **({"noted_entry": found[0], "rewritten_since": found[1]} if found else {}),
    )
    if found and not as_json:
        click.echo(
            f"Your hash is that of entry {found[0]}. "
            + (
                "Entries have since been rewritten, which only an erasure or a salvage should do. "
                "Check that you know of it, then note the new last hash."
                if found[1]
                else "Nothing up to that entry has changed."
            )
        )
    for each in () if as_json else erased:
        click.echo(
            f"Erased on {each.time:%F} by {each.by}: {counted(each.measurements, 'measurement')} "
            f"in {counted(each.cases, 'case')}. Reason: {each.reason}"
        )
    if lost:
        note(f"This journal was salvaged, and {lost} of its entries stand for lost ones.")


@click.command()
@click.argument("file", type=NEW_FILE)
@click.option(
    "--with", "backups", multiple=True, type=EXISTING_FILE, help="A backup, to fill gaps from."
)
@data_dir_option
@json_option
def salvage(file: Path, backups: tuple[Path, ...], data_dir: Path | None, as_json: bool) -> None:
    """Rescue what is left of a damaged journal into the backup FILE, and list what is lost."""
    from ... import acquisition
    from ...protocol import find_data_dir

    with progress_bars() as progress:
        found = acquisition.salvage(find_data_dir(data_dir), file, backups, progress)
    _report(f"Salvaged to {file}", (found.entries, found.last_hash), as_json, **dict(found))
    if as_json:
        return
    if found.lost:
        rows = ((gap.first, gap.last, gap.after[:19].replace("T", " ")) for gap in found.lost)
        print_table(("lost from entry", "to", "stored after (UTC)"), rows)
        numbers, cases = ", ".join(map(str, found.measurements)), ", ".join(found.cases)
        click.echo(
            f"Measurements that are not whole: {numbers or 'none'}.\n"
            f"Cases that may lack results: {cases or 'none'}. All cases are closed.\n"
            "Whatever was done at those times may be lost too: check labels, notes and models. "
            "Calibrate the rig and activate its model again. --with BACKUP may fill the gaps."
        )
    elif found.end_is_known:
        click.echo("Nothing is lost.")
    if not found.end_is_known:
        click.echo(
            "Nothing here says how long the journal was, so its newest entries may be missing."
        )
    if backups and found.erasures:
        click.echo("An older backup may have brought erased data back. Erase those patients again.")
    click.echo(f"Next, rename the data folder and run `margent restore {file}`.")


@click.command()
@click.argument("name")
@click.option("--config", required=True, type=EXISTING_FILE, help="The rig's settings file.")
@click.option(
    "--host", required=True, help="This computer's name or address, as the client sees it."
)
@click.option("--control", is_flag=True, help="Allow commands too. By default it may only read.")
@click.option("--out", required=True, type=NEW_FILE, help="The client's connection file.")
@data_dir_option
@json_option
def grant(
    name: str,
    config: Path,
    host: str,
    control: bool,
    out: Path,
    data_dir: Path | None,
    as_json: bool,
) -> None:
    """Give a program on another computer access to the daemon."""
    import tomli_w

    from ...acquisition import Settings
    from ...acquisition.storage.data_dir import KeyPair, Keys
    from ...acquisition.storage.owner_only import write_private
    from ...protocol import Connection, find_data_dir

    service = Settings.load(config).service
    if not (service.command_port and service.event_port):
        raise click.ClickException(
            f"A remote client needs fixed ports. Set host, command_port and event_port under "
            f"[service] in {config}."
        )
    if out.exists():
        raise click.ClickException(f"{out} exists. Name a new file.")
    keys = KeyPair.new()
    connection = Connection(
        commands=f"tcp://{host}:{service.command_port}",
        events=f"tcp://{host}:{service.event_port}",
        server_key=Keys.of(find_data_dir(data_dir)).server.public,
        public_key=keys.public,
        secret_key=keys.secret,
    )
    write_private(out, connection)
    client = {"name": name, "public_key": keys.public, "access": "control" if control else "read"}
    if as_json:
        print_json({"connection_file": out, **client})
    else:
        click.echo(f"Give {out} to the client. Add this to {config}, then restart the daemon:\n")
        click.echo("[[service.clients]]\n" + tomli_w.dumps(client))
