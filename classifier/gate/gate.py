"""Stops spectra that are unlike the training tissue, and names the cause where it can."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...protocol import Modality, Reason
from ...spectra.preprocessing import Chain, Step, is_dense
from ..components import Scatter, principal_axes, squared_norms
from ..model.decision import REASONS
from ..training.folds import patient_folds
from ..training.preparations import preparation_steps
from .contaminants import patterns
from .drift import drift_moves, mended_by_shifting, with_drift
from .signatures import Signature, heavy_contaminants
from .tissue_space import FILTERS, STRUCTURE, T2, Q, TissueSpace, roughness

_MAX_ROWS = 4000
_SAMPLE_ROWS = 400
_MAX_COMPONENTS = 25
_NAMING_SHARE = 0.4
_SHIFT_ROOM = 1.15  # times the largest passing shift, since a spectrum shows its own only roughly
_DYE_FALL = 3.5
_FILM_SHARE = 0.25
_UNLIKE, _NOISY, _DYE = map(REASONS.index, (Reason.UNLIKE_TISSUE, Reason.LOW_SIGNAL, Reason.DYE))
_DRIFT = REASONS.index(Reason.DRIFT)


def gate_steps(x: NDArray[np.float64], modality: Modality) -> tuple[Step, ...]:
    """The gate prepares spectra itself, so that it sees what a method's features leave out."""
    return preparation_steps("normalised", x, modality)


@dataclass(frozen=True, eq=False)
class Gate:
    space: TissueSpace
    contaminants: tuple[str, ...]
    usual: NDArray[np.float64]
    """Above this, a statistic bars a `non-tumour` call."""
    limits: NDArray[np.float64]
    """Above this, it stops the spectrum."""
    size_range: tuple[float, float]
    """Half the least and twice the greatest length of an unprepared training spectrum."""
    dye_roughness: float
    """Fluorescent dye is too bright, and smoother for its size than this; 0 in the infrared."""
    signatures: tuple[Signature, ...] = ()
    dye_fall: float = 0.0
    """Its glow also falls along the axis by more than this. Fixed tissue glows evenly."""
    shift_filters: tuple[int, ...] = ()
    """The statistics that show a shifted axis, one way and the other."""

    @classmethod
    def fit(
        cls,
        y: NDArray,
        among: NDArray[np.intp],
        patients: NDArray,
        chain: Chain,
        modality: Modality,
        signatures: tuple[Signature, ...] = (),
    ) -> Self:
        """From the rows `among` of unprepared spectra, which `chain` prepares.

        Limits are set on patients that the space has not seen.
        """
        rng = np.random.default_rng(0)
        chosen = rng.permutation(among)[:_MAX_ROWS]
        y = y[chosen].astype(np.float64, copy=False)
        x, patients, rows = chain.input_x, patients[chosen], chain(y)
        if not (usable := np.isfinite(rows[:, 0])).all():
            y, patients, rows = y[usable], patients[usable], rows[usable]
        if np.unique(patients).size < 2:
            patients = np.arange(patients.size)
        dense = is_dense(x)
        noise = chain(rng.standard_normal((32, y.shape[1])))
        names, moves = _contaminant_moves(y.mean(axis=0), x, chain, modality)
        drift = drift_moves(y.mean(axis=0), chain)[:, : 2 * dense]
        moves = np.hstack([moves, drift[:, :1], -drift[:, :1]])
        noise_per_roughness = squared_norms(noise).sum() / roughness(noise).sum() if dense else 0.0
        space, held_out = _space_and_held_out(rows, patients, moves, drift, noise_per_roughness)
        usual, limits = _limits(held_out, np.unique(patients).size)
        # However noisy the tissue, the limit keeps clear of pure noise.
        halfway = (usual[Q] + space.statistics(noise)[:, Q].min()) / 2
        limits[Q] = np.clip(halfway, usual[Q], limits[Q]) if dense else limits[Q]
        # A shifted axis stays inside T2 and Q, yet can carry a tumour's score across the band.
        # Tissue moves its own bands too, so a shift only bars `non-tumour` and stops nothing.
        shifts = slice(FILTERS.start + len(names), None)
        free = np.einsum("ij,ij->j", space.filters, moves)[len(names) :]
        middle, high = np.quantile(held_out[:, shifts], [0.5, 0.95], axis=0)
        usual[shifts] = middle + np.maximum(_SHIFT_ROOM * free, 2 * (high - middle))
        limits[shifts] = np.inf
        sizes = np.sqrt(squared_norms(y))
        glows = dense and modality == Modality.RAMAN
        return cls(
            space,
            tuple(map(str, names)),
            usual,
            limits,
            (sizes.min() / 2, 2 * sizes.max()),
            float(np.median(roughness(y[:_SAMPLE_ROWS]) / sizes[:_SAMPLE_ROWS] ** 2)) * glows,
            signatures,
            max(1.5 * float(np.median(_fall(y[:_SAMPLE_ROWS]))), _DYE_FALL) * glows,
            tuple(range(usual.size)[shifts]),
        )

    def check(self, y: NDArray, rows: NDArray, size_counts: bool) -> tuple[NDArray, NDArray]:
        """A reason code for each spectrum, 0 where it passes, and whether it is near the edge.

        `rows` is `y` prepared. `size_counts` is for a model whose scores change with brightness.
        """
        statistics = self.space.statistics(rows)
        unusual = self._unusual(statistics)
        if size_counts:
            sizes = np.sqrt(squared_norms(y))
            statistics[(sizes < self.size_range[0]) | (sizes > self.size_range[1]), T2] = np.inf
        suspect = ~(statistics <= self.limits).all(axis=1)
        codes = np.zeros(len(rows), dtype=np.uint8)
        if suspect.any():
            codes[suspect] = self._causes(y[suspect], rows[suspect], statistics[suspect])
        heavy = heavy_contaminants(self.signatures, rows)
        return np.where(heavy > 0, heavy, codes), unusual

    def bars(self, rows: NDArray) -> NDArray[np.bool_]:
        """Whether each prepared spectrum is kept from being called non-tumour."""
        return self._unusual(self.space.statistics(rows))

    def _unusual(self, statistics: NDArray) -> NDArray[np.bool_]:
        return np.asarray(~(statistics <= self.usual).all(axis=1))

    @np.errstate(all="ignore")  # any numbers at all may arrive here
    def _causes(self, y: NDArray, rows: NDArray, statistics: NDArray) -> NDArray:
        """One filter alone stops a spectrum only if it accounts for what is odd about it."""
        over = ~(statistics <= self.limits)
        odd = (statistics > self.usual)[:, : FILTERS.start].any(axis=1)
        unlike = over[:, : FILTERS.start].any(axis=1) | odd | (over[:, FILTERS].sum(axis=1) > 1)
        noisy = (
            over[:, Q] & ~over[:, STRUCTURE] & ~over[:, T2] & (self.space.noise_per_roughness > 0)
        )
        squares = squared_norms(y)
        glowing = (squares > self.size_range[1] ** 2) & (
            roughness(y) < self.dye_roughness * squares
        )
        if self.dye_fall:
            glowing &= _fall(y) > self.dye_fall
        codes = np.select([glowing, noisy, unlike], [_DYE, _NOISY, _UNLIKE], 0)
        if self.contaminants:
            shares = self.space.explained(rows, statistics) * over[:, FILTERS]
            shares = shares[:, : len(self.contaminants)]
            named = np.array([REASONS.index(Reason(name)) for name in self.contaminants])
            sure = shares.max(axis=1) > np.where(glowing, 1.5, 1) * _NAMING_SHARE
            # A study that holds traces of blood explains more of it as tissue. Its bands then tell.
            for blood in (each for each in self.signatures if each.reason == Reason.BLOOD):
                film = blood.rows_above(rows, _FILM_SHARE * blood.likenesses[0].limit)
                own = shares[film][:, named == blood.code].max(axis=1, initial=0)
                codes[film[(own > _FILM_SHARE * _NAMING_SHARE) & (codes[film] > 0)]] = blood.code
            codes[sure] = named[shares.argmax(axis=1)[sure]]
        shifted = (statistics > self.usual)[:, self.shift_filters].any(axis=1)
        if (suspects := np.flatnonzero(shifted & np.isin(codes, (_UNLIKE, _NOISY)))).size:
            codes[suspects[mended_by_shifting(rows[suspects], self.space)]] = _DRIFT
        return codes


def _fall(y: NDArray) -> NDArray[np.float64]:
    """The size of the first quarter of each spectrum over that of the last."""
    quarter = max(y.shape[1] // 4, 1)
    return np.sqrt(squared_norms(y[:, :quarter]) / (squared_norms(y[:, -quarter:]) + 1e-300))


def _space_and_held_out(
    rows: NDArray, patients: NDArray, moves: NDArray, drift: NDArray, noise_per_roughness: float
) -> tuple[TissueSpace, NDArray]:
    """The space of all `rows`, and each row's statistics in the space of the other folds."""
    count = max(1, min(_MAX_COMPONENTS, rows.shape[1] // 3, len(rows) // 5))
    fold = patient_folds(np.zeros(len(rows)), patients)
    parts = [rows[fold == k] for k in range(fold.max() + 1)]
    scatters = [Scatter.of(part) for part in parts] if Scatter.pays(*rows.shape) else []

    def without(left_out: int) -> TissueSpace:
        kept = np.flatnonzero(fold != left_out)
        if scatters:
            pooled = Scatter.pooled([s for k, s in enumerate(scatters) if k != left_out])
            mean, components = pooled.mean, pooled.components(count)
        else:
            mean = rows[kept].mean(axis=0)
            components = principal_axes(rows[kept] - mean, count)
        sample = rows[kept[:_SAMPLE_ROWS]]
        components = with_drift(components, drift) if drift.size else components
        return TissueSpace.fit(mean, components, sample, moves, noise_per_roughness)

    return without(-1), np.vstack([without(k).statistics(part) for k, part in enumerate(parts)])


def _contaminant_moves(
    tissue: NDArray, x: NDArray, chain: Chain, modality: Modality
) -> tuple[list[Reason], NDArray]:
    """How a trace of each contaminant, and a flood of it, change the prepared mean spectrum."""
    names, shapes = patterns(x, modality)
    shapes *= np.ptp(Chain(chain.steps[:-1], x)(tissue)) / np.ptp(shapes, axis=1, keepdims=True)
    names, spoilt = names * 2, [tissue + 0.5 * shapes, tissue + 8 * shapes]
    # Across an air gap the high wavenumbers fade first. A short scan cannot tell that from char.
    if modality != Modality.RAMAN and is_dense(x):
        names.append(Reason.LOW_SIGNAL)
        spoilt.append(tissue * np.exp((x[0] - x) / 5000))
    return names, np.nan_to_num(chain(np.vstack(spoilt)) - chain(tissue)).T


def _limits(held_out: NDArray, patients: int) -> tuple[NDArray, NDArray]:
    """Room beyond what was seen, the more the fewer patients it was seen in."""
    middle, high, top = np.quantile(held_out, [0.5, 0.95, 0.99], axis=0)
    reach = top - middle
    # Stray junk in training must not open the gate. Real tissue, though, may hold much blood.
    reach[: FILTERS.start] = np.minimum(reach, 6 * (high - middle))[: FILTERS.start]
    reach = np.maximum(reach, 0.15 * np.abs(middle)) + 1e-9
    usual, limits = middle + reach * (1.1 + 3 / patients), middle + reach * (1.5 + 6 / patients)
    limits[STRUCTURE] -= 0.3 * reach[STRUCTURE]  # a ratio, whose tail is short
    usual[FILTERS] = limits[FILTERS]  # there are many, and each would bar its share of clean tissue
    return usual, limits
