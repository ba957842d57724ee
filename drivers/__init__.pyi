from .clock import Clock as Clock
from .spectrometer import InstrumentError as InstrumentError
from .spectrometer import RigSettings as RigSettings
from .spectrometer import Spectrometer as Spectrometer
from .spectrometer import rig_type as rig_type
