from .bench import Bench as Bench
from .bench import Emission as Emission
from .bench import Fault as Fault
from .bench import open_bench as open_bench
from .samples import Sample as Sample
from .samples import Tissue as Tissue
