"""`margent setup`: asks about the instrument, and writes a settings file."""

from dataclasses import asdict
from pathlib import Path

import click

from ..common.options import NEW_FILE
from ..common.output import data_dir_option, json_option, note, print_json
from .doctor import examine_and_report


@click.command()
@click.option(
    "--out", type=NEW_FILE, default="rig.toml", help="The file to write. Default: rig.toml."
)
@click.option("--list", "only_list", is_flag=True, help="Only list the ports and USB devices.")
@data_dir_option
@json_option
def setup(out: Path, only_list: bool, data_dir: Path | None, as_json: bool) -> None:
    """Write a settings file by answering questions. It never switches a light on."""
    import tomli_w

    from ...protocol import find_data_dir
    from ...spectra import atomic_path
    from .setup_questions import Connections, ask_rig

    if only_list:
        found = Connections.find()
        if as_json:
            print_json(asdict(found))
        else:
            click.echo(found.describe())
        return
    if not out.absolute().parent.is_dir():
        raise click.ClickException(f"The folder {out.parent} does not exist. Give another --out.")
    if out.exists() and not click.confirm(f"{out} exists. Replace it?", err=True):
        raise click.ClickException("Nothing was changed. Name another file with --out.")
    text = tomli_w.dumps({"rig": ask_rig()})
    with atomic_path(out) as scratch:
        scratch.write_text(text, encoding="utf-8")
    note(f"\nWrote {out}. Checking it, as `margent doctor --config {out}` does.")
    examine_and_report(out, find_data_dir(data_dir), as_json)
    note(f"Now run `margent start --config {out}`.")
