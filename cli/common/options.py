"""Option types that several commands share."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

RIG = click.Choice(["raman", "ftir", "qcl"], case_sensitive=False)
SIMULATED_RIG = click.Choice(
    [
        "raman",
        "raman-usb",
        "wasatch",
        "wasatch-xs",
        "andor",
        "ocean",
        "micromanager",
        "ftir",
        "qcl",
    ],
    case_sensitive=False,
)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)

Decorator = Callable[[Any], Any]

jobs_option = click.option("--jobs", type=click.IntRange(1), help="Cores to use. Default: all.")
seed_option = click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    help="Another number gives another simulated instrument.",
)
by_option = click.option("--by", required=True, help="Your name, for the record.")
reason_option = click.option("--reason", required=True, help="Why, for the record.")


def together(*options: Decorator) -> Decorator:
    """Several options as one decorator, listed in this order."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)
