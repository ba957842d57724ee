"""`margent replay`: recompute past decisions from their raw frames."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..common.options import jobs_option
from ..common.output import data_dir_option, json_option, print_json, print_table, progress_bars

if TYPE_CHECKING:
    from ...acquisition import Archive
    from ...classifier import Model
    from ...protocol import Measurement, Verdict

Share = range | tuple[str, ...]
"""Measurements, by number or by id."""

SCORE_TOLERANCE = 1e-6
_SHARE_SIZE = 250
_STATES = ("same", "cut-short", "different", "unreadable")


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@jobs_option
@data_dir_option
@json_option
def replay(ids: tuple[str, ...], jobs: int | None, data_dir: Path | None, as_json: bool) -> None:
    """Recompute decisions from stored frames, calibration and model. By default, all of them."""
    from joblib import Parallel, delayed

    from ...acquisition import Archive
    from ...protocol import find_data_dir

    with Archive.open(folder := find_data_dir(data_dir).absolute()) as archive:
        total = len(ids) or archive.last_number
    shares = [ids] if ids else [range(n, n + _SHARE_SIZE) for n in range(1, total + 1, _SHARE_SIZE)]
    # The gates hold the GIL, so it takes processes, and those take a second or two to start.
    parallel = Parallel((jobs or -1) if len(shares) > 2 else 1, return_as="generator")
    results, damage = [], []
    with progress_bars() as progress:
        progress("Replaying", 0, total)
        for part in parallel(delayed(_in_worker)(folder, share) for share in shares):
            assert part is not None
            replayed, errors = part
            results += replayed
            damage += errors
            progress("Replaying", len(results), total)
    counts = Counter(result["replay"] for result in results)
    if as_json:
        print_json({**{state: counts[state] for state in _STATES}, "results": results})
    else:
        if listed := [result for result in results if ids or result["replay"] in _STATES[2:]]:
            print_table(list(listed[0]), (list(result.values()) for result in listed))
        click.echo(
            f"{counts['same']} the same, {counts['different']} different; {counts['cut-short']} "
            "were cut short by a fault or a stop and hold no decision."
        )
    if damage:
        raise click.ClickException(f"{len(damage)} could not be read. {damage[0]}")
    if counts["different"]:
        raise click.ClickException(
            "Some decisions came out differently. Run `margent verify`, and replay with the "
            "version of margent that made them."
        )


def _in_worker(folder: Path, share: Share) -> tuple[list[dict[str, Any]], list[str]]:
    from ...spectra import MargentError

    try:
        return _replay(folder, share)
    except MargentError as error:  # not all of its kinds can be sent between processes
        raise click.ClickException(str(error)) from error


def _replay(folder: Path, share: Share) -> tuple[list[dict[str, Any]], list[str]]:
    """The results, and why any could not be read."""
    from ...acquisition import Archive, StorageError
    from ...acquisition.study.models import model_file
    from ...classifier import load_model

    results, damage = [], []
    with Archive.open(folder) as archive:
        model = cache(lambda key: load_model(model_file(archive, key)))
        for stored in (
            archive.page(after=share.start - 1, before=share.stop)
            if isinstance(share, range)
            else map(archive.measurement, share)
        ):
            try:
                results.append(_compare(stored, _recompute(archive, stored, model)))
            except StorageError as error:
                results.append({**_compare(stored, None), "replay": "unreadable"})
                damage.append(str(error))
    return results, damage


def _recompute(
    archive: "Archive", stored: "Measurement", model: Callable[[str], "Model"]
) -> "Verdict | None":
    from ...acquisition import StorageError
    from ...protocol import NoResultError, Reason, Verdict

    if stored.reason in (
        Reason.DEADLINE,
        Reason.DOSE_LIMIT,
        Reason.INTERRUPTED,
        Reason.STORAGE,
        Reason.SCORER_UNAVAILABLE,
        Reason.INTERNAL_ERROR,
    ):
        return None
    try:
        spectra = archive.recompute(stored)
    except StorageError:
        raise
    except NoResultError as error:
        return Verdict.no_result(error.reason, error.detail)
    if spectra is None:
        return None
    if stored.model is None:
        return Verdict.no_result(Reason.NO_MODEL)
    return model(stored.model).assess(spectra)[0]


def _compare(stored: "Measurement", again: "Verdict | None") -> dict[str, Any]:
    state, now = "cut-short" if stored.reason else "different", stored
    if again is not None:
        same = (again.outcome, again.reason) == (stored.outcome, stored.reason) and (
            again.score == stored.score
            if again.score is None or stored.score is None
            else abs(again.score - stored.score) <= SCORE_TOLERANCE
        )
        state, now = "same" if same else "different", stored.model_copy(update=dict(again))
    then, now = stored.shown(), now.shown()
    return {
        "id": stored.id,
        "replay": state,
        "stored_outcome": then.outcome,
        "stored_score": then.score,
        "outcome": now.outcome,
        "score": now.score,
    }
