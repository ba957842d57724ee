"""What becomes of contaminated tumour on the simulated infrared rigs, gates and model together.

A count under "non-tumour" is a false negative. The simulator's bands are assumed, so this shows
that the chain holds together, and nothing about real tissue.
"""

from collections import Counter

from margent.classifier import train
from margent.protocol import NoResultError
from margent.simulators import OfflineRig, Tissue, cohort, open_bench
from margent.simulators.samples import CONTAMINANTS

AMOUNTS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1)
RIGS = (("ftir", {}), ("qcl", {}), ("qcl", {"margin": {"scan": "1340-1870"}}))


def outcomes(rig, model, tissues):
    counts = Counter()
    for tissue in tissues:
        try:
            (verdict,) = model.assess(rig.measure(tissue))
            counts[(verdict.reason or verdict.outcome).value] += 1
        except NoResultError as error:
            counts[error.reason.value] += 1
    return ", ".join(f"{name} {count}" for name, count in counts.most_common())


def main():
    for name, settings in RIGS:
        with open_bench(name) as bench:
            rig = OfflineRig(bench, settings)
            library = rig.measure_all(cohort(30))
            model = train(library, modality=name, tumour="tumour", non_tumour="non-tumour", jobs=1)
            rig.run("background")
            print(f"\n{name}, {library.x[0]:.0f}-{library.x[-1]:.0f} cm-1, {model.method}")
            for fraction, truth in enumerate(("non-tumour", "tumour")):
                clean = [Tissue(patient=100 + each, tumour_fraction=fraction) for each in range(60)]
                print(f"  {'clean ' + truth:<17}{outcomes(rig, model, clean)}")
            for contaminant in CONTAMINANTS:
                sites = [
                    Tissue(patient=100 + each, tumour_fraction=1, **{contaminant: amount})
                    for amount in AMOUNTS
                    for each in range(10)
                ]
                print(f"  {contaminant:<17}{outcomes(rig, model, sites)}")


if __name__ == "__main__":
    main()
