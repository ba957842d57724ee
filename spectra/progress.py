"""How long work reports on itself without knowing who watches."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the stage's name, the units done and the units in all."""


def no_progress(stage: str, done: int, total: int) -> None:
    """The default when nobody watches."""
