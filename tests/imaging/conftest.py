import numpy as np
import pytest

from margent.imaging import read_rectangles, train_on_maps
from margent.spectra import Spectra

X = np.arange(900.0, 1801, 4)


def bands(*lines):
    return sum(height * np.exp(-(((X - centre) / width) ** 2)) for centre, width, height in lines)


PROTEIN = bands((1655, 35, 1), (1545, 30, 0.6), (1450, 20, 0.15), (1240, 30, 0.15))
DNA, GLYCOGEN = bands((1085, 20, 0.2), (1240, 20, 0.1)), bands((1030, 20, 0.2), (1155, 12, 0.1))
LIPID = bands((1742, 14, 0.9), (1465, 14, 0.4), (1170, 22, 0.4))


def section(case, rows=20, columns=30):
    """An infrared cube: tumour in columns 0-14, and a drop of fat about column 25, row 4."""
    rng = np.random.default_rng(case)
    row, column = np.mgrid[:rows, :columns][..., None]
    tumour = np.clip(0.8 * (column < 15) + rng.normal(0.1, 0.08, row.shape), 0, 1)
    cube = PROTEIN + tumour * DNA + (1 - tumour) * GLYCOGEN + bands((1300, 50, 0.02 * np.sin(case)))
    cube = cube + 2 * LIPID * (np.hypot(column - 25, row - 4) < 2.1)
    cube = cube * rng.uniform(0.7, 1.3, row.shape) + rng.uniform(0, 0.1, row.shape)
    return (cube + rng.normal(0, 0.003, cube.shape)).astype(np.float32)


@pytest.fixture(scope="session")
def cube():
    return section


@pytest.fixture(scope="session")
def as_map():
    def spectra(cube, **details):
        places = np.indices(cube.shape[:2]).reshape(2, -1)[::-1].T.astype(float)
        return Spectra(X, cube.reshape(-1, X.size), **{"positions": places, **details})

    return spectra


@pytest.fixture(scope="session")
def sheet(tmp_path_factory):
    """Rectangles on five cubes of four cases."""
    folder = tmp_path_factory.mktemp("sections")
    lines = ["file,case,label,x0,y0,x1,y1"]
    for number in range(5):
        np.save(folder / f"{number}.npy", section(number))
        boxes = ("tumour,0,0,11,19", "normal,18,8,29,19", "fat,24,3,26,5")
        lines += [f"{number}.npy,case {min(number, 3)},{box}" for box in boxes]
    (folder / "boxes.csv").write_text("\n".join(lines), encoding="utf-8")
    return folder / "boxes.csv"


@pytest.fixture(scope="session")
def train(sheet):
    def trained(rectangles=None, **options):
        usual = {"positive": ["tumour"], "negative": ["normal"], "reading": {"axis": "900:1800"}}
        return train_on_maps(
            rectangles or read_rectangles(sheet), modality="ftir", **usual | options
        )

    return trained


@pytest.fixture(scope="session")
def training(train):
    return train()
