"""A finished file with its spectrum, and how one file relates to another."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...calibration.saved_files import SavedFiles
from ...spectra import MargentError, Spectra
from ..storage.data_dir import scratch_folder
from ..transport.work_queue import log_failure


@dataclass(frozen=True, eq=False)
class SavedFile:
    path: Path
    content: bytes
    digest: str | None
    spectra: Spectra | None
    problem: str = ""
    """Why it has no spectrum, and the remedy."""

    @property
    def name(self) -> str:
        """As valid text, whatever bytes the file system allowed."""
        return self.path.name.encode(errors="replace").decode()

    @property
    def sample_id(self) -> str:
        return Path(self.name).stem


def read_bytes(technique: SavedFiles, content: bytes, suffix: str, data_dir: Path) -> Spectra | str:
    """The spectrum, or why there is none. It reads a copy, since the file itself may change."""
    with scratch_folder(data_dir) as scratch:
        copy = Path(scratch, "file" + (suffix if re.fullmatch(r"\.\w{1,8}", suffix) else ""))
        copy.write_bytes(content)
        try:
            return technique.read(copy)
        except MargentError as error:
            return str(error).replace(f"{copy}: ", "").replace(str(copy), "the file")
        except Exception as error:  # noqa: BLE001  (no file may end the watch)
            log_failure(error)
            return "Its reader failed. Save it in another format."


def measurement_name(path: Path) -> Path:
    """What the formats of one measurement share. OPUS counts measurements in the extension."""
    return path if path.suffix[1:].isdigit() else path.with_suffix("")


def same_spectrum(one: Spectra, other: Spectra) -> bool:
    """Whether they differ by rounding alone: two measurements never share their noise."""
    if one.x.size < 3 or abs(one.x[0] - other.x[0]) + abs(one.x[-1] - other.x[-1]) > 1:
        return False
    ours, theirs = one.y[0], other.y[0]
    if ours.size != theirs.size:
        return False
    apart, roughness = np.abs(ours - theirs), np.abs(np.diff(ours, 2))
    apart, roughness = apart[np.isfinite(apart)], roughness[np.isfinite(roughness)]
    return bool(apart.size and roughness.size and apart.mean() <= 0.1 * np.median(roughness))
