"""The ledger, against limits worked out here from the standard's formulas and the source's log."""

import math
import random
import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from margent.acquisition import SafetySettings
from margent.acquisition.instrument.dose import Ledger, Limit
from margent.protocol import Estimate, Reason, RefusedError, Source, commands, study
from margent.simulators import Fault, Tissue, cohort


def limit_mj(seconds, nm, diameter_mm=3.5):
    root, steady = (1.1 * 1.4791, 0.2 * 1.4791) if nm == 785 else (0.56, 0.1)
    per_cm2 = np.where(seconds <= 10, root * np.abs(seconds) ** 0.25, steady * seconds)
    return 1000 * per_cm2 * math.pi * (diameter_mm / 20) ** 2


def worst_share(bursts, nm, diameter_mm=3.5):
    """The fullest window, by brute force over points in each burst and 10 s either way."""
    start, end, power = np.array(bursts).T
    points = np.linspace(start, end, 5).ravel()
    times = np.unique([points, points - 10, points + 10])
    total = (np.clip(times[:, None], start, end) - start) @ power
    first, last = np.triu_indices(len(times), 1)
    spans = (times[last] - times[first]).round(9)
    real = spans > 1e-6
    return ((total[last] - total[first])[real] / limit_mj(spans[real], nm, diameter_mm)).max()


def source(nm=785, spot_mm=2, **more):
    return Source(
        wavelength_nm=nm, max_power_mw=500, spot_diameter_mm=spot_mm, device_timed=True, **more
    )


@pytest.mark.parametrize(
    ("nm", "spot_mm", "small_beams", "seconds", "allowed_mw"),
    [
        (785, 2, "true-spot", 1, 156.5),
        (785, 2, "true-spot", 5, 46.8),
        (785, 2, "true-spot", 60, 28.5),
        (785, 0.5, "true-spot", 1, 3.19),
        (785, 0.5, "aperture", 1, 156.5),
        (6000, 2, "true-spot", 1, 53.9),
        (6000, 2, "true-spot", 60, 9.62),
    ],
)
def test_the_limit_matches_worked_values(nm, spot_mm, small_beams, seconds, allowed_mw):
    ledger = Ledger(Limit(source(nm, spot_mm), SafetySettings(small_beams=small_beams)))
    assert ledger.limit.energy_mj(seconds) / seconds == pytest.approx(allowed_mw, rel=0.003)
    too_much = Estimate(duration_s=seconds, light_s=seconds, power_mw=allowed_mw * 1.01)
    assert ledger.wait_s(0, too_much) is None


def test_a_pulse_has_a_limit_of_its_own_and_an_unknown_wavelength_allows_nothing():
    faint = Estimate(duration_s=1, light_s=1, power_mw=5)
    for made, allowed in (
        (source(6000, pulse_s=5e-8, pulse_period_s=1e-5), True),
        (source(6000, pulse_s=5e-8, pulse_period_s=0.5), False),
        (source(1550), False),
    ):
        assert Ledger(Limit(made, SafetySettings())).allows(0, faint) is allowed


@pytest.mark.parametrize("value", [0, -1, 501, math.nan, math.inf, "50 W"])
def test_a_bad_power_ceiling_is_refused(value):
    with pytest.raises(ValidationError):
        SafetySettings(max_power_mw=value)


@given(nm=st.sampled_from([785, 6000]), spot_mm=st.sampled_from([0.5, 2]), seed=st.integers())
def test_no_sequence_of_exposures_passes_the_limit(nm, spot_mm, seed):
    rng, now_s, bursts = random.Random(seed), 0.0, []
    diameter_mm = 3.5 if spot_mm >= 1 else spot_mm
    ledger = Ledger(Limit(source(nm, spot_mm), SafetySettings()))
    for _ in range(25):
        light_s = rng.choice([0.05, 0.5, 2, 6, 12]) * rng.uniform(0.5, 1)
        most_mw = float(limit_mj(np.float64(light_s), nm, diameter_mm)) / light_s
        power_mw = most_mw * rng.uniform(0.2, 1.05)
        estimate = Estimate(duration_s=light_s + 0.5, light_s=light_s, power_mw=power_mw)
        if (wait_s := ledger.wait_s(now_s, estimate)) is None:
            continue
        now_s += wait_s
        # The light may come anywhere within the call, and may be cut short.
        begin_s, lasted_s = now_s + rng.uniform(0, 0.5), light_s * rng.choice([1, 1, 0.3])
        bursts.append((begin_s, begin_s + lasted_s, power_mw))
        ended_s = begin_s + lasted_s + rng.choice([0, 0.2])
        ledger.book(
            now_s,
            rng.choice([ended_s, ended_s, None]) if ended_s <= now_s + light_s else ended_s,
            estimate,
        )
        now_s = ended_s
    assert 0.3 < worst_share(bursts, nm, diameter_mm) <= 1.0001


def test_random_commands_and_restarts_stay_within_the_limit_by_the_lasers_own_log(simulated_rig):
    share = 0.5
    rig = simulated_rig(speed=10, safety={"limit_fraction": share})
    rig.place(Tissue())
    rng, client, before = random.Random(1), rig.client, len(rig.bench.emissions())
    refusals = []

    def measure():
        made = client.measure(recipe=rng.choice(["margin", "margin", "bench"]))
        refusals.extend([made.detail] * (made.reason is Reason.DOSE_LIMIT))

    def abandon():
        client.request(commands.Measure(), wait=False)
        client.stop()

    def preview():
        client.request(commands.Preview(lease_s=0.4))
        rig.clock.wait(3)

    def restart():
        rig.clock.set_speed(0.5)  # so that even a slow start leaves the dose still to wait for
        rig.restart()
        client.arm(living=True)
        measure()
        rig.clock.set_speed(10)

    actions = rng.choices([measure, preview, abandon], [12, 3, 2], k=24)
    for action in [*actions[:12], restart, *actions[12:]]:
        with suppress(RefusedError):
            if not client.status().armed:
                client.arm(living=True)
            action()
    client.stop()
    bursts = [(e.start_s, e.end_s, e.power_mw) for e in rig.bench.emissions()[before:]]
    assert 0.3 * share < worst_share(bursts, 785) <= share
    assert any("Wait" in detail for detail in refusals)


def test_a_cavity_is_on_the_ledger_however_the_probe_was_armed_and_across_a_restart(simulated_rig):
    rig = simulated_rig(in_process=True, speed=1)
    plan = study.SpecimenPlan(kind="cavity")
    rig.client.request(study.OpenCase(case="1", patient="P", operator="o", plan=plan))
    first = rig.measure(Tissue(), place=rig.client.status().case.next_place)
    assert first.living and first.reason is Reason.NO_MODEL
    assert rig.bench.emissions()[-1].power_mw < 56
    rig.restart()
    rig.client.request(study.ConfirmCase(case="1", patient="P"))
    assert rig.measure(place=rig.client.status().case.next_place).reason is Reason.DOSE_LIMIT
    rig.clock.skip(20)
    assert rig.measure(place=rig.client.status().case.next_place).reason is Reason.NO_MODEL


def test_living_tissue_stays_in_force_until_someone_says_that_it_has_ended(
    simulated_rig, margent_here
):
    rig = simulated_rig(in_process=True, speed=1, data_dir=margent_here.data_dir)
    rig.place(Tissue())

    def power_mw(*options):
        said = margent_here.run("arm", *options).stdout
        rig.clock.skip(30)  # for the dose of the last site
        living = rig.client.measure().living
        for text in (said, margent_here.run("status").stdout):
            assert ("Living tissue" if living else "Excised tissue") in text
        return rig.bench.emissions()[-1].power_mw

    assert power_mw("--living") < 56
    for interrupt in (lambda: rig.clock.skip(601), rig.client.stop, rig.restart):
        interrupt()
        assert power_mw() < 56
    assert power_mw("--excised") == 100
    rig.restart()
    assert power_mw() == 100


def test_living_tissue_is_in_force_even_if_arming_for_it_was_refused(simulated_rig):
    rig = simulated_rig(in_process=True)
    rig.bench.inject("laser", Fault.INTERLOCK_OPEN)
    with pytest.raises(RefusedError, match="Cannot arm"):
        rig.client.arm(living=True)
    rig.bench.clear_faults()
    rig.client.arm()
    assert rig.measure(Tissue()).living


def test_living_tissue_gets_the_signal_and_the_answers_of_a_specimen(
    simulated_rig, simulated_model
):
    rig = simulated_rig(in_process=True, speed=1, model=simulated_model())
    estimate, cleared, energy_mj = rig.bench.in_process().estimate, [], []
    for living in (False, True):
        rig.client.arm(living=living)
        made = []
        for site in cohort(12, 2, first_patient=500):
            made.append(rig.measure(site))
            assert site.truth == "non-tumour" or made[-1].outcome != "non-tumour"
            rig.clock.skip(6)
        sites = [rig.client.request(commands.GetSpectrum(measurement=m.id)).body for m in made]
        assert max(sum(estimate(e).duration_s for e in each.exposures) for each in sites) < 4.8
        last = [each.exposures[-1] for each in sites]
        energy_mj.append(np.array([e.integration_s * e.frames * e.power_mw for e in last]))
        cleared.append(sum(each.outcome == "non-tumour" for each in made))
    assert np.median(energy_mj[1] / energy_mj[0]) == pytest.approx(1.05, abs=0.1)
    assert cleared[1] >= 0.85 * cleared[0] > 6


def test_a_press_too_soon_is_told_how_long_to_wait_and_spends_nothing(simulated_rig):
    rig = simulated_rig(speed=2)
    rig.client.arm(living=True)
    for _ in range(4):
        before = len(rig.bench.emissions())
        if (made := rig.measure(Tissue(air_gap=0.3))).reason is Reason.DOSE_LIMIT:
            break
    assert made.reason is Reason.DOSE_LIMIT and len(rig.bench.emissions()) == before
    rig.clock.skip(int(re.findall(r"Wait (\d+) s", made.detail)[0]))
    assert rig.measure().reason is Reason.NO_MODEL


def test_a_limit_that_allows_too_little_light_is_named(
    simulated_rig, simulated_model, margent_here
):
    rig = simulated_rig(
        in_process=True,
        model=simulated_model(),
        safety={"limit_fraction": 0.04},
        data_dir=margent_here.data_dir,
    )
    rig.client.arm(living=True)
    for site in cohort(3, 2):
        made = rig.measure(site)
        assert made.reason is Reason.DOSE_LIMIT and "Waiting will not help" in made.detail
        assert made.action == "Call the technician"
        rig.clock.skip(30)
    assert margent_here.json("replay")["different"] == 0
