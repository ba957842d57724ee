from .errors import InputError as InputError
from .errors import MargentError as MargentError
from .progress import Progress as Progress
from .progress import no_progress as no_progress
from .record import Record as Record
from .record import explain as explain
from .spectra import Spectra as Spectra
