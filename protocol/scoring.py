"""What the daemon and its scoring worker say to each other."""

from ..spectra import Record
from .measurement import Spectrum
from .model_card import ModelCard
from .outcomes import Verdict
from .wire import Message


class WorkerSetup(Record):
    """One line of JSON on the worker's standard input, which keeps its key off the command line."""

    address: str
    server_key: str
    public_key: str
    secret_key: str
    routing_id: str


class WorkerHello(Message):
    """The worker has started, or answers a ping."""


class Ping(Message):
    """Answered with `worker-hello`."""


class LoadModel(Message):
    """Goes with the array `file`. Answered with `model-loaded` or `refused`."""

    keep: bool = True
    """False checks the file and leaves the loaded model in place."""


class ModelLoaded(Message):
    card: ModelCard


class ScoreJob(Spectrum):
    """Answered with `scored`."""


class Scored(Message):
    model: str
    verdict: Verdict
