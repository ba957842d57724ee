"""Automatic exposure. It sees counts and noise, and never a score."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ...protocol import Frames, Instrument, RamanExposure
from ..budget import ExposureBudget
from ..gates import median, require_fresh, require_whole
from ..technique import stated
from .calibrated import Calibrated
from .forecast import READABLE_SNR, Forecast
from .settings import LEAST_FRAMES, USUAL_SNR, RamanRecipe, RamanSettings
from .site import SiteFrames, site_of
from .spikes import running_median

_SCOUT_MJ = 16  # enough for its bands to show a move made before the frames begin
_LONGEST_SCOUT_S = 0.3
_SHORTEST_FRAME_S, _LONGEST_FRAME_S = 0.04, 2.0
_MOST_FRAMES = 40
_FILL = 0.7  # of the detector's range
_HEADROOM = 1.2  # on the least signal-to-noise, because a forecast is rough
_ENOUGH = 0.9  # of the usual signal-to-noise: with less, waiting for more dose is better
_DIMMER = 8
_DIRECT_FRAMES = 5  # the first is short, since a move early in it goes unseen
_PREVIEW_S = 0.1

LookT = TypeVar("LookT", SiteFrames, Frames)


class _Visit:
    """The exposures of one site so far."""

    def __init__(
        self, budget: ExposureBudget, calibrated: Calibrated, settings: RamanSettings
    ) -> None:
        self._budget, self._calibrated, self._bands_cm1 = budget, calibrated, settings.bands_cm1
        self._min_snr = settings.gates.min_snr
        self._taken: list[Frames] = []
        self._spent_s = self._lit_s = 0.0

    def take(self, exposure: RamanExposure) -> SiteFrames:
        estimate = self._budget.estimate(exposure)
        self._spent_s += estimate.duration_s
        self._lit_s += estimate.light_s
        self._taken.append(self._budget.expose(exposure))
        require_whole(self._taken)
        require_fresh(self._taken)
        return site_of(self._taken[-1], self._calibrated, self._bands_cm1)

    def top_up(
        self, site: SiteFrames, ladder: list[RamanExposure], recipe: RamanRecipe
    ) -> SiteFrames:
        """Expose once more if that fell short of the gate, and there is time."""
        if site.bands.snr < self._min_snr:
            needed = Forecast(site).first_reaching(ladder, self._min_snr * _HEADROOM)
            if needed and self.has_time(needed, recipe):
                return self.take(needed)
        return site

    def has_time(self, exposure: RamanExposure, recipe: RamanRecipe) -> bool:
        """Waiting cures a spent dose, but a site too weak for the time is low signal."""
        estimate = self._budget.estimate(exposure)
        ends_s, lit_s = self._spent_s + estimate.duration_s, self._lit_s + estimate.light_s
        # With no light only the deadline can object. The extra frame stands for the shutter's time.
        unlit = _exposure(exposure.integration_s, 0.0, exposure.frames, 2)
        return (
            ends_s <= recipe.longest_time_s
            and (ends_s <= recipe.usual_time_s or lit_s <= recipe.longest_light_s)
            and (self._budget.allows(exposure) or self._budget.allows(unlit))
        )


class Exposer:
    """Chooses exposures within one instrument's limits."""

    def __init__(self, instrument: Instrument) -> None:
        limits = instrument.limits
        self.shortest_s = stated(limits.min_integration_s, "min_integration_s")
        self.longest_s = min(limits.max_integration_s or math.inf, _LONGEST_FRAME_S)
        self.full_counts = stated(limits.saturation_counts, "saturation_counts")
        self.max_power_mw = instrument.source.max_power_mw if instrument.source else np.inf
        self.min_power_mw = limits.min_power_mw or 0.0
        self._reads_quickly = bool(limits.reads_quickly)
        self._rungs = lru_cache(maxsize=512)(self._make_rungs)  # each site asks several times

    def power_mw(self, wanted_mw: float, ceiling_mw: float = np.inf) -> float:
        """A ceiling under the least that the rig can give is left for the probe to refuse."""
        return max(min(wanted_mw, self.max_power_mw, ceiling_mw), self.min_power_mw, 1e-3)

    def within(self, integration_s: float) -> float:
        """The nearest whole millisecond that the detector can do."""
        return min(max(round(float(integration_s), 3), self.shortest_s), self.longest_s)

    def plan(self, recipe: RamanRecipe, ceiling_mw: float = np.inf) -> list[RamanExposure]:
        power_mw = self.power_mw(recipe.power_mw, ceiling_mw)
        if direct := self._direct(recipe, power_mw):
            return [direct]
        least = self._ladder(recipe, power_mw)[0]
        return [least] if recipe.integration_s else [self._scout(power_mw), least]

    def collect(
        self,
        budget: ExposureBudget,
        recipe: RamanRecipe,
        calibrated: Calibrated,
        settings: RamanSettings,
    ) -> float | None:
        """Look briefly, expose, and expose once more only if that fell short of the gate.

        A detector that reads quickly does without the look, unless it clips or dose is short.
        Under a ceiling on power the exposure grows, to the signal that the recipe's own power
        gives: a model is trained on that. Returns the share reached if the site may lack the rest.
        """
        visit, min_snr = _Visit(budget, calibrated, settings), settings.gates.min_snr
        power_mw = self.power_mw(recipe.power_mw, budget.power_ceiling_mw)
        direct = self._direct(recipe, power_mw)
        if direct and budget.allows(direct) and not (site := visit.take(direct)).is_clipped:
            frame_mj = site.frame_mj * max(self._room(site), 1)
            visit.top_up(site, self._ladder(recipe, power_mw, frame_mj), recipe)
            return None
        most_light_s = self._reserve(budget, recipe, power_mw, visit)
        look, frame_mj = None, math.inf
        if not recipe.integration_s:
            looks = map(visit.take, self._dimming(self._scout(power_mw)))
            look = _first_or_last(looks, lambda each: not each.is_clipped)
            frame_mj = look.frame_mj * self._room(look)
            power_mw = look.exposure.power_mw
        forecast, least_snr = Forecast(look), min_snr * _HEADROOM
        ladder = self._ladder(recipe, power_mw, frame_mj)
        ladder = _while(ladder, lambda rung: budget.estimate(rung).light_s <= most_light_s)

        # Where the scout clipped and was dimmed, the sample sets the power and no ceiling does.
        is_dimmed = power_mw < self.power_mw(recipe.power_mw, budget.power_ceiling_mw)
        own_mw = power_mw if is_dimmed else self.power_mw(recipe.power_mw)
        wanted = forecast.merit(self._usual(budget, recipe, own_mw, frame_mj))
        wanted = min(wanted, forecast.merit_for(max(recipe.target_snr, least_snr)) or wanted)
        choices = _reaching(visit, recipe, ladder, forecast, wanted)
        enough = _ENOUGH * min(forecast.merit(choices[-1]), wanted)
        needed = forecast.first_reaching(ladder, least_snr)
        if needed in choices or (needed and visit.has_time(needed, recipe)):
            choices = choices[ladder.index(needed) :] or [needed]
        choices = [rung for rung in choices if forecast.merit(rung) >= enough]
        # When none is allowed, asking for the least brings the refusal that says how long to wait.
        site = visit.take(next(filter(budget.allows, reversed(choices)), choices[0]))
        site = visit.top_up(site, ladder, recipe)
        share = forecast.merit(site.exposure) / wanted
        could_pass = max(site.bands.snr, READABLE_SNR) >= share * min_snr
        return share if share < _ENOUGH and could_pass else None

    def preview(
        self, budget: ExposureBudget, recipe: RamanRecipe, pixels: NDArray[np.intp] | slice
    ) -> Frames:
        """One frame, dimmed if it clips in those pixels."""
        power_mw = self.power_mw(recipe.power_mw, budget.power_ceiling_mw)
        first = RamanExposure(integration_s=self.within(_PREVIEW_S), power_mw=power_mw)
        looks = map(budget.expose, self._dimming(first))
        return _first_or_last(looks, lambda each: not each.saturated[:, pixels].any())

    def collect_standard(
        self, budget: ExposureBudget, power_mw: float, frames: int, dark_frames: int
    ) -> None:
        """Fill the detector well without clipping. At 0 mW the standard is a lamp."""
        power_mw = power_mw and self.power_mw(power_mw, budget.power_ceiling_mw)
        exposure = RamanExposure(integration_s=self.shortest_s, power_mw=power_mw, frames=2)
        for _ in range(4):
            look = budget.expose(exposure)
            require_whole([look])
            steady = look.signal.min(axis=0)  # a spike is in one frame only
            if look.saturated.all(axis=0).any():
                room = 1 / _DIMMER
            else:
                offset = float(steady.min())
                room = (_FILL * self.full_counts - offset) / max(float(np.ptp(steady)), 1)
            wanted_s = exposure.integration_s * room
            following = RamanExposure(
                integration_s=self.within(min(wanted_s, self.longest_s / 2)),
                power_mw=power_mw and self._dimmed(exposure.power_mw, wanted_s),
                frames=2,
            )
            settled = following == exposure or 1 / _DIMMER < room < 50
            exposure = following
            if settled:
                break
        budget.expose(exposure.model_copy(update={"frames": frames, "dark_frames": dark_frames}))

    def _reserve(
        self, budget: ExposureBudget, recipe: RamanRecipe, power_mw: float, visit: _Visit
    ) -> float:
        """Refuse before any light if the last sites have left too little dose for this one.

        Returns the longest light that the dose limit allows the exposure, after any pause.
        """
        scouts = [] if recipe.integration_s else [self._scout(power_mw)]
        ladder = _while(self._ladder(recipe, power_mw), lambda rung: budget.affords(*scouts, rung))
        blind = Forecast(None)
        wanted = blind.merit(self._usual(budget, recipe, self.power_mw(recipe.power_mw)))
        choices = _reaching(visit, recipe, ladder, blind, wanted)
        enough = _ENOUGH * min(blind.merit(choices[-1]), wanted)
        budget.require_dose(*scouts, next(rung for rung in choices if blind.merit(rung) >= enough))
        return budget.estimate(ladder[-1]).light_s

    def _usual(
        self,
        budget: ExposureBudget,
        recipe: RamanRecipe,
        power_mw: float,
        frame_mj: float = math.inf,
    ) -> RamanExposure:
        """The most that fits in the recipe's usual time, or in its energy."""
        ladder = self._ladder(recipe, power_mw, frame_mj)
        if energy_mj := self._direct_mj(recipe):
            return _while(ladder, lambda r: r.frames * r.integration_s * r.power_mw <= energy_mj)[
                -1
            ]
        left_s = recipe.usual_time_s
        if not recipe.integration_s:
            left_s -= budget.estimate(self._scout(power_mw)).duration_s
        return _while(ladder, lambda rung: budget.estimate(rung).duration_s <= left_s)[-1]

    def _dimmed(self, power_mw: float, wanted_s: float) -> float:
        """Less power makes up for a frame that cannot be as short as wanted."""
        return self.power_mw(power_mw * min(wanted_s / self.shortest_s, 1))

    def _direct_mj(self, recipe: RamanRecipe) -> float | None:
        if not self._reads_quickly or recipe.target_snr != USUAL_SNR or recipe.integration_s:
            return None
        return min(recipe.energy_mj, self.power_mw(recipe.power_mw) * recipe.usual_time_s / 2)

    def _direct(self, recipe: RamanRecipe, power_mw: float) -> RamanExposure | None:
        """The whole site in one exposure, since starting the light twice is what takes the time."""
        energy_mj, frames = self._direct_mj(recipe), recipe.frames or _DIRECT_FRAMES
        if not energy_mj or energy_mj / power_mw > recipe.longest_light_s:
            return None
        seconds = self.within(energy_mj / power_mw / frames)
        return RamanExposure(integration_s=seconds, power_mw=power_mw, frames=frames, dark_frames=1)

    def _scout(self, power_mw: float) -> RamanExposure:
        seconds = min(_SCOUT_MJ / power_mw, _LONGEST_SCOUT_S)
        return _exposure(self.within(seconds), power_mw, 1, 0)

    def _dimming(self, first: RamanExposure) -> Iterator[RamanExposure]:
        """What to try for as long as a frame clips: less time, and then less power."""
        yield (exposure := first)
        for _ in range(2):
            wanted_s = exposure.integration_s / _DIMMER
            exposure = RamanExposure(
                integration_s=self.within(wanted_s),
                power_mw=self._dimmed(exposure.power_mw, wanted_s),
            )
            yield exposure

    def _room(self, look: SiteFrames) -> float:
        """How many times longer a frame could be."""
        pixels = look.calibrated.pixels
        peak = max(float(running_median(look.rows[0], 5)[pixels].max()), 1)
        offset = median(look.calibrated.detector.offset)
        return (_FILL * self.full_counts - offset) / peak

    def _ladder(
        self, recipe: RamanRecipe, power_mw: float, frame_mj: float = math.inf
    ) -> list[RamanExposure]:
        """Ever longer exposures, with frames of at most `frame_mj`.

        Frames lengthen before they multiply: each costs a readout.
        """
        unclipped_s = min(frame_mj / power_mw, self.longest_s)
        power_mw = self._dimmed(power_mw, unclipped_s)
        longest_s = recipe.integration_s or self.within(unclipped_s)
        return self._rungs(longest_s, power_mw, recipe.frames, bool(recipe.integration_s))

    def _make_rungs(
        self, longest_s: float, power_mw: float, frames: int | None, one_length: bool
    ) -> list[RamanExposure]:
        least, shorter = frames or LEAST_FRAMES, []
        if not one_length:
            rungs = np.geomspace(min(self.within(_SHORTEST_FRAME_S), longest_s), longest_s, 40)
            shorter = sorted({self.within(seconds) for seconds in rungs.tolist()} - {longest_s})
        sizes = [(seconds, least) for seconds in shorter]
        sizes += [(longest_s, n) for n in range(least, (frames or _MOST_FRAMES) + 1)]
        return [_exposure(seconds, power_mw, count, 1) for seconds, count in sizes]


@lru_cache(maxsize=8192)
def _exposure(integration_s: float, power_mw: float, frames: int, darks: int) -> RamanExposure:
    """A site weighs about a hundred, nearly all of which earlier sites weighed too."""
    return RamanExposure(
        integration_s=integration_s, power_mw=power_mw, frames=frames, dark_frames=darks
    )


def _first_or_last(looks: Iterator[LookT], is_good: Callable[[LookT], bool]) -> LookT:
    look = next(looks)
    while not is_good(look) and (following := next(looks, None)):
        look = following
    return look


def _while(
    ladder: list[RamanExposure], fits: Callable[[RamanExposure], bool]
) -> list[RamanExposure]:
    """The rungs that fit. The first always stays, for the probe to refuse with its reason."""
    return ladder[: max(bisect_left(ladder, True, key=lambda rung: not fits(rung)), 1)]


def _reaching(
    visit: _Visit,
    recipe: RamanRecipe,
    ladder: list[RamanExposure],
    forecast: Forecast,
    merit: float,
) -> list[RamanExposure]:
    """The rungs up to the first with this merit, as far as there is time."""
    ladder = ladder[: bisect_left(ladder, merit, key=forecast.merit) + 1]
    return _while(ladder, lambda rung: visit.has_time(rung, recipe))
