"""The options that every command which makes a model has for its error ceilings and its screen."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import click

from ...spectra.wording import counted, percent
from ..common.output import print_table

_RATE = click.FloatRange(0, 0.5)
_CEILINGS = {
    "max_missed": (
        _RATE,
        "The largest share of tumour spectra that may be called non-tumour. Default: 0.05.",
    ),
    "max_false_alarms": (
        _RATE,
        "The largest share of other spectra that may be called tumour. Default: 0.1.",
    ),
    "max_missed_mixed": (
        _RATE,
        "The largest share of mixed spots that may be called non-tumour. Default: 0.1.",
    ),
    "mixed_fraction": (
        click.FloatRange(0, 1, min_open=True),
        "How much of such a mixed spot is tumour. Default: 0.5.",
    ),
}

screen_option = click.option(
    "--screen/--no-screen",
    default=True,
    help="Leave out spectra that show blood, char or dye. With --no-screen, the model cannot be "
    "approved.",
)


def ceiling_options(command: Callable) -> Callable:
    """Gives the command `ceilings`, which holds those that the user set."""

    @functools.wraps(command)
    def gathered(*arguments: Any, **values: Any) -> Any:
        given = {name: value for name in _CEILINGS if (value := values.pop(name)) is not None}
        return command(*arguments, ceilings=given, **values)

    for name, (kind, text) in reversed(_CEILINGS.items()):
        gathered = click.option(f"--{name.replace('_', '-')}", type=kind, help=text)(gathered)
    return gathered


def figure_row(words: str, name: str, figure: Iterable[float]) -> tuple[object, ...]:
    """A value and its interval. All but an AUC are shares."""
    return words, *(figure if name.endswith("auc") else map(percent, figure))


def print_missed(by_fraction: dict[str, float]) -> None:
    click.echo()
    rows = [(f"{float(fraction):.0%}", percent(share)) for fraction, share in by_fraction.items()]
    print_table(("Tumour in the spot", "called non-tumour"), rows)


def print_faces(values: Mapping[str, Any], intervals: Mapping[str, Any] | None = None) -> None:
    """`values` are a model card's. An involved face that is cleared is a miss."""

    def cell(name: str) -> str:
        bounds = f" (up to {most:.0%})" if (most := values.get(f"{name}_at_most")) else ""
        if intervals:
            bounds = " ({1:.0%} to {2:.0%})".format(*intervals[name]).replace("% to", " to")
        return percent(values[name]) + bounds

    rows = [
        (
            f"{unit.capitalize()} with {'no tumour' if truth == 'clean' else 'one tumour site'}",
            *(cell(f"{truth}_{unit}_{r}") for r in (passed, "unresolved", "flagged")),
        )
        for unit in ("face", "specimen")
        for truth, passed in (("clean", "cleared"), ("involved", "missed"))
    ]
    click.echo()
    title = f"{counted(values['faces'], 'face')} of {counted(values['sites_per_face'], 'site')}"
    print_table((title, "cleared", "unresolved", "positive"), rows)
