"""`margent image`: pictures of a Raman map or an infrared cube."""

import re
from pathlib import Path
from typing import Any

import click

from ..common.cluster import cluster_option
from ..common.options import EXISTING_FILE, RIG
from ..common.output import json_option, note, print_json, print_table, progress_bars
from ..common.reading import reading_options

_HALF_WIDTH = 15

preparation_option = click.option(
    "--preparation",
    type=click.Choice(["raw", "baseline", "amide-i", "normalised"], case_sensitive=False),
    default="normalised",
    show_default=True,
    help="What is done to each spectrum first.",
)
width_option = click.option(
    "--width",
    type=click.IntRange(1),
    help="Pixels in a row, for spectra that come without positions.",
)


def _band(text: str) -> tuple[float, float]:
    if not (ends := re.fullmatch(r"\s*(\d+\.?\d*)\s*(?:[:-]\s*(\d+\.?\d*)\s*)?", text)):
        raise ValueError("give a band as LOW:HIGH or as its centre, such as 1620:1690 or 1003")
    first = float(ends[1])
    low, high = (first, float(ends[2])) if ends[2] else (first - _HALF_WIDTH, first + _HALF_WIDTH)
    return min(low, high), max(low, high)


def _ratio(text: str) -> tuple[tuple[float, float], ...]:
    if text.count("/") != 1:
        raise ValueError("give two bands, such as 1720:1760/1600:1700")
    return tuple(map(_band, text.split("/")))


def _two_places(text: str) -> tuple[tuple[float, ...], ...]:
    if not re.fullmatch(r"[^,:]+,[^,:]+:[^,:]+,[^,:]+", text):
        raise ValueError("give two pixels as X,Y:X,Y, such as 40,12:40,7")
    return tuple(tuple(map(float, place.split(","))) for place in text.split(":"))


@click.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the pictures, their values and index.html.",
)
@click.option(
    "--model",
    "model_path",
    type=EXISTING_FILE,
    help="Also draw this model's outcome for each pixel.",
)
@click.option(
    "--components",
    type=click.IntRange(1, 20),
    default=3,
    help="How many principal components. Default: 3.",
)
@click.option(
    "--clusters", type=click.IntRange(1, 12), default=4, help="How many clusters. Default: 4."
)
@click.option(
    "--band", "bands", type=_band, multiple=True, metavar="LOW:HIGH", help="Map a band's area."
)
@click.option(
    "--ratio",
    "ratios",
    type=_ratio,
    multiple=True,
    metavar="BAND/BAND",
    help="Map the ratio of two bands' areas.",
)
@click.option("--reference", type=EXISTING_FILE, help="Map the correlation with this spectrum.")
@click.option(
    "--difference",
    type=_two_places,
    metavar="X,Y:X,Y",
    help="Subtract the second pixel from the first, and use that as the reference.",
)
@click.option(
    "--threshold",
    type=click.FloatRange(-1, 1),
    default=0.5,
    show_default=True,
    help="Mark the pixels whose correlation is above this.",
)
@click.option(
    "--palette",
    type=click.Choice(["safe", "paper"], case_sensitive=False),
    default="safe",
    help="safe (the default) suits colour-blind readers; paper is red and green.",
)
@click.option("--modality", type=RIG, help="The kind of spectra, if margent guesses wrongly.")
@click.option(
    "--keep-faint", is_flag=True, help="Draw faint, noisy pixels instead of leaving them empty."
)
@preparation_option
@width_option
@cluster_option
@reading_options(without=("label_sheet",))
@json_option
def image(
    file: Path,
    out: Path,
    model_path: Path | None,
    reference: Path | None,
    palette: str,
    threshold: float,
    reading: dict[str, Any],
    as_json: bool,
    **options: Any,
) -> None:
    """Draw a map's components, clusters, bands and decisions."""
    from ...classifier import load_model
    from ...imaging import analyse_map, write_images
    from ...spectra import read

    with progress_bars() as progress:
        found = analyse_map(
            read(file, progress=progress, **reading),
            model=load_model(model_path) if model_path else None,
            reference=read(reference) if reference else None,
            progress=progress,
            **options,
        )
        inputs = model_path, reference, reading.get("axis")
        summary = write_images(
            found, out, palette=palette, threshold=threshold, inputs=inputs, progress=progress
        )
    for warning in summary["warnings"]:
        note(f"Warning: {warning}")
    if as_json:
        print_json({"out": out, **summary})
        return
    pixels = ", ".join(f"{count:,} {state}" for state, count in summary["pixels"].items() if count)
    click.echo(f"{summary['width']} x {summary['height']} {summary['modality']} map: {pixels}.")
    if decision := summary["decision"]:
        click.echo(", ".join(f"{count:,} {name}" for name, count in decision["counts"].items()))
        print_table(
            ("cluster", "pixels", "mean score"), [[*r.values()] for r in summary["clusters"]]
        )
    click.echo(f"Wrote {len(summary['pictures'])} pictures. Open {out / 'index.html'}")
