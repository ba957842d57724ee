"""The parts of `commands.py` that work on tables and folders. Each yields (name, seconds)."""

from dataclasses import replace

import numpy as np
from harness import Served, run, timed_lines, timed_s, wait_until
from onnx import TensorProto, helper, numpy_helper, save

from margent.calibration import fitting
from margent.protocol import Client
from margent.simulators import cohort, simulate
from margent.spectra import Spectra, write_table

SITES_PER_PATIENT = 6
LABELS = "--tumour tumour --non-tumour non-tumour"
ON_TABLES = (
    "simulate raman --patients {patients} --out raman.csv",
    "show raman.csv",
    "convert raman.csv --out copy.csv",
    "dewax raman.csv --out dewaxed.csv",
    "calibrate fit --lamp neon=neon.csv --out axis.csv",
    "calibrate apply axis.csv counts.csv --out corrected.csv",
)
ON_STUDIES = (
    "train study.csv {classes} --out auto.model",
    "train study.csv {classes} --method linear-svm --out linear.model --report report.html",
    "score auto.model study.csv",
    "validate auto.model new.csv {labels} --report new.html",
    "adapt auto.model new.csv {labels} --out adapted.model",
    "evaluate study.csv {classes} --method pca-lda",
    "design-probe study.csv {classes} --out scan.csv",
    "equation export linear.model --out equation.csv",
    "equation apply equation.csv study.csv",
    "import-onnx network.onnx new.csv {classes} --preparation raw --wavenumbers {axis} --out m",
)


def write_raw_counts(scratch, count):
    """A neon lamp and `count` samples, as an uncalibrated spectrograph records them."""
    rng, pixel, neon = np.random.default_rng(0), np.arange(1024), fitting.LAMPS["neon"]
    nm = np.polynomial.polynomial.polyval(pixel, (790, 0.19, -1.6e-5))
    lines = neon.strength @ 0.5 ** (16 * (nm - neon.position[:, None]) ** 2)
    lamp = np.column_stack([pixel, rng.poisson(900 + 40_000 * lines / lines.max())])
    np.savetxt(scratch / "neon.csv", lamp, "%d", ",", header="pixel,counts", comments="")
    counts = Spectra(pixel, rng.poisson(5000, (count, pixel.size)), x_unit="pixel")
    write_table(counts, scratch / "counts.csv")


def tables(scratch, count):
    write_raw_counts(scratch, count)
    yield from timed_lines(ON_TABLES, scratch, patients=count // SITES_PER_PATIENT)


def write_network(spectra, path):
    """One layer, which tells the classes' mean spectra apart."""
    is_tumour = np.array(spectra.labels) == "tumour"
    means = np.stack([spectra.y[~is_tumour].mean(0), spectra.y[is_tumour].mean(0)], axis=1)
    weights = {"weights": means, "bias": -(means**2).sum(0) / 2}
    graph = helper.make_graph(
        [helper.make_node("Gemm", ["x", *weights], ["scores"])],
        "network",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, spectra.x.size])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [None, 2])],
        [numpy_helper.from_array(each.astype("f4"), name) for name, each in weights.items()],
    )
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


def training(scratch, count):
    spectra = simulate("ftir", cohort(count // SITES_PER_PATIENT))
    write_table(spectra, scratch / "study.csv")
    # Simulating a second cohort would take longer than most of the commands.
    noise = np.random.default_rng(0).normal(0, 1e-4, spectra.y.shape)
    renamed = [f"new-{patient}" for patient in spectra.patients]
    write_table(replace(spectra, y=spectra.y + noise, patients=renamed), scratch / "new.csv")
    write_network(spectra, scratch / "network.onnx")
    yield from timed_lines(
        ON_STUDIES,
        scratch,
        labels=LABELS,
        classes=f"--modality ftir {LABELS}",
        axis=f"{spectra.x[0]}:{spectra.x[-1]}:{spectra.x.size}",
    )


def folder(scratch, count):
    (watched := scratch / "saved").mkdir()
    for number in range(count):
        (watched / f"old-{number}.csv").write_text(str(number))
    yield "setup --list", timed_s(run, "setup --list", scratch)
    yield "setup, for a watched folder", timed_s(run, "setup", scratch, "folder\nsaved\nraman\n")
    served = Served(scratch / "data", "--config", scratch / "rig.toml", command="start")
    try:
        yield "start, until its page answers", timed_s(served.start)
        with Client(served.data_dir) as client:
            write_table(simulate("raman", cohort(1)).take(0), watched / "new.csv")
            [made] = wait_until(lambda: list(client.measurements()))
        yield from timed_lines(["original {id} --out originals", "shutdown"], scratch, id=made.id)
    finally:
        served.kill()
