import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from margent.imaging.grid import Grid
from margent.spectra import InputError, Spectra


def grid(positions, **meta):
    positions = np.array(positions, dtype=float)
    return Grid.of(Spectra([1, 2], np.zeros((len(positions), 2)), positions=positions, meta=meta))


@given(
    st.integers(3, 30), st.integers(3, 30), st.floats(0.1, 50), st.floats(0.5, 2), st.integers(0)
)
def test_jittered_shuffled_positions_find_their_cells(columns, rows, pitch, aspect, seed):
    rng = np.random.default_rng(seed)
    cells = rng.permutation(np.indices((columns, rows)).reshape(2, -1).T)[1:]
    found = grid((cells + rng.uniform(-0.04, 0.04, cells.shape)) * [pitch, pitch * aspect] - 977)
    assert found.size == (columns, rows)
    assert (found.cells == cells).all()
    assert found.pitch == pytest.approx([pitch, pitch * aspect], rel=0.05)


def test_skipped_rows_stay_as_gaps():
    assert grid([(x, y) for y in (0, 1, 2, 7, 8) for x in range(4)]).size == (4, 9)


def test_an_interrupted_map_keeps_its_frame_whichever_way_it_ran():
    found = grid([(x, y) for y in (0, -1) for x in range(4)], map_shape=(4, 5))
    assert (found.size, found.origin[1], found.cells[0, 1]) == ((4, 5), -4, 4)


def test_a_slanting_line_scan_is_one_row():
    found = grid([(3 * k, 4 * k) for k in range(6)])
    assert (found.size, found.pitch[0]) == ((6, 1), pytest.approx(5))


def test_a_turned_map_loses_no_spectrum():
    turned = np.indices((20, 20)).reshape(2, -1).T @ [[0.96, 0.28], [-0.28, 0.96]]
    assert len(np.unique(grid(turned).cells, axis=0)) == 400


@pytest.mark.parametrize(
    ("positions", "cause"),
    [
        ([(0, 0)], "One spectrum"),
        ([(0, 0), (0, 0)], "fall on the pixel"),
        ([(0, 0), (1, 0), (0, 1), (1, 0)], "fall on the pixel"),
        ([(0, 0), (1, 0), (2, 0), (0, 1), (1, 1), (9e3, 5e3)], "stray"),
    ],
)
def test_positions_that_make_no_picture_are_refused(positions, cause):
    with pytest.raises(InputError, match=cause):
        grid(positions)
