"""One point a line with text beside it: a note, or the sample that the point belongs to."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

import numpy as np

from ..errors import InputError
from .column_table import axis_units, read_columns
from .names import role_of
from .numbers import fitted, is_missing, is_number, trimmed_width
from .options import ReadOptions
from .rows import Row, clean_text, column_name, take_head
from .stored import Stored


def long_header(head: list[Row]) -> tuple[int, list[int]] | None:
    """Where the header is and which columns are numbers, if some others are not."""
    for at, row in enumerate(head[:-1]):
        titles = row.cells[: trimmed_width(row.cells)]
        if sum(map(is_number, titles[:8])) > 1:
            return None
        below = [other.cells for other in head[at + 1 : at + 50]]
        if not 2 < len(titles) <= min(map(len, below)) or any(map(is_number, titles)):
            continue
        has_numbers = [any(is_number(cells[at]) for cells in below) for at in range(len(titles))]
        units = axis_units(["", *titles])[1:]
        axis = next((place for place, unit in enumerate(units) if unit != "unknown"), 0)
        # Ids may be numbers, but after the axis a column of numbers is a spectrum.
        numeric = [
            place
            for place, title in enumerate(titles)
            if has_numbers[place] and not (place < axis and role_of(title))
        ]
        is_axis = units[axis] != "unknown" or column_name(titles[0]) == "x"
        if is_axis and is_number(below[0][axis]) and len(numeric) > 1:
            others = set(range(len(titles))) - set(numeric)
            has_text = any(not is_missing(cells[place]) for cells in below for place in others)
            return (at, numeric) if has_text else None
    return None


def read_long(header: Row, numeric: list[int], body: Iterator[Row], options: ReadOptions) -> Stored:
    width = trimmed_width(header.cells)
    texts = [place for place in range(width) if place not in numeric]
    roles = {role: place for place in texts if (role := role_of(header.cells[place]))}
    points: dict[tuple[str, ...], list[int]] = defaultdict(list)

    def numbers_only() -> Iterator[Row]:
        for count, row in enumerate(body):
            cells = fitted(row, width)
            points[tuple(clean_text(cells[place], row.line) for place in roles.values())].append(
                count
            )
            yield Row.of_cells(row.line, [cells[place] for place in numeric])

    rows = numbers_only()
    head = take_head(rows)
    titles = Row.of_cells(header.line, [header.cells[place] for place in numeric])
    stored, _ = read_columns([titles], head, chain(head, rows), options)
    if sum(map(len, points.values())) != stored.y.size and roles:
        raise InputError("It needs one column of values, with a number on every line. Correct it.")
    if len(points) > 1 and stored.x is not None:
        x = stored.x
        order = [np.array(own)[np.argsort(x[own], kind="stable")] for own in points.values()]
        for key, own in zip(points, order, strict=True):
            if not np.array_equal(x[own], x[order[0]]):
                raise InputError(
                    f"The x values of {' '.join(key)!r} differ from the first spectrum's. If the "
                    "file was cut short, export it again."
                )
        stored.x, stored.y, stored.detector = x[order[0]], stored.y[0][np.array(order)], {}
    if roles and stored.x is not None and 2 * len(np.unique(stored.x)) <= len(stored.x):
        raise InputError("It does not tell its spectra apart. Add a column named sample_id.")
    stored.columns |= dict(zip(roles, zip(*points, strict=True), strict=True))
    return stored
