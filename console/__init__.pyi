from .extras import Extras as Extras
from .extras import Patch as Patch
from .extras import SpotPicker as SpotPicker
from .report import case_report as case_report
from .server import Console as Console
