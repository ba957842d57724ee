"""The `simulated_rig` fixture. pytest finds it wherever margent is installed."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .service import SimulatedService


@pytest.fixture
def simulated_rig(
    tmp_path_factory: pytest.TempPathFactory,
) -> Iterator[Callable[..., "SimulatedService"]]:
    """Call it with "raman", "ftir" or "qcl" and any option of `SimulatedService`.

    Time runs 20 times as fast unless you give a `speed`. All is stopped when the test ends.
    """
    from .service import SimulatedService  # here, so that other projects' test runs start quickly

    with ExitStack() as running:

        def start(rig: str = "raman", *, speed: float = 20, **options: Any) -> SimulatedService:
            data_dir = options.pop("data_dir", None) or tmp_path_factory.mktemp("margent")
            return running.enter_context(SimulatedService(rig, data_dir, speed=speed, **options))

        yield start
