import shutil
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import numpy as np
import psutil
import pytest
import zmq

from margent.acquisition import Daemon, Settings
from margent.protocol import Client, Connection
from margent.protocol.client import open_socket
from margent.protocol.wire import decode, encode
from margent.simulators import Replay, SimulatedService
from margent.spectra import Spectra


@pytest.fixture(scope="session")
def calibrated_journal(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibrated")
    SimulatedService("raman", folder, in_process=True).close()
    return folder / "journal.sqlite3"


@pytest.fixture
def simulated_rig(simulated_rig, calibrated_journal, tmp_path_factory):
    """The plugin's, but the Raman rig finds a calibration instead of making one for each test."""

    def start(rig="raman", *, data_dir=None, **options):
        data_dir = data_dir or tmp_path_factory.mktemp("margent")
        if rig == "raman" and "prepare" not in options:
            data_dir.mkdir(exist_ok=True)
            shutil.copy(calibrated_journal, data_dir)
            options["prepare"] = False
        return simulated_rig(rig, data_dir=data_dir, **options)

    return start


@pytest.fixture
def quick_polls(monkeypatch):
    monkeypatch.setattr("margent.acquisition.instrument.jobs.POLL_S", 0.1)


@pytest.fixture
def replaying(tmp_path):
    """Gives (daemon, client) for recorded spectra: the quickest daemon there is."""
    with ExitStack() as running:

        def start(spectra=None, model=None, folder=tmp_path / "data", **service):
            if spectra is None:
                noise = np.random.default_rng(0).random((3000, 500))
                spectra = Spectra(np.linspace(800, 1800, 500), noise)
            rig = Replay(spectra)
            settings = Settings(rig=rig.settings, service=service)
            daemon = running.enter_context(Daemon(settings, folder, model=model, spectrometer=rig))
            return daemon, running.enter_context(Client(folder))

        yield start


class Dealer:
    """A bare socket, for sending what the Python client never would."""

    def __init__(self, connection):
        self.connection = connection
        self.socket = open_socket(zmq.DEALER, connection, connection.commands)
        self.socket.rcvtimeo = 20_000

    def send(self, command, **header):
        soon = datetime.now(UTC) + timedelta(seconds=30)
        header = {"run_id": self.connection.run_id, "expires": soon, **header}
        self.socket.send_multipart(encode(command, **header))

    def receive(self):
        return decode(self.socket.recv_multipart()).body

    def ask(self, command, **header):
        self.send(command, **header)
        return self.receive()


@pytest.fixture
def dealer():
    with ExitStack() as opened:

        def connect(daemon, **changes):
            made = Dealer(Connection.load(daemon.connection_file).model_copy(update=changes))
            opened.callback(made.socket.close)
            return made

        yield connect


@pytest.fixture
def signal_worker():
    def send(daemon, act):
        worker = psutil.Process(daemon._scorer._process.pid)
        for process in (*worker.children(), worker):  # in a venv on Windows, Python is a child
            getattr(process, act)()
        return worker.pid

    return send


@pytest.fixture
def break_disk(monkeypatch):
    """Makes SQLite itself refuse writes, from the first entry of a kind on, until mended."""

    def arrange(daemon, kind=None):
        writer = daemon._rig.archive.journal._writer
        insert = writer._insert

        def failing(rows):
            if kind is None or any(row.kind == kind for row in rows):
                writer._connection.execute("PRAGMA query_only = ON")
            insert(rows)

        def mend():
            monkeypatch.setattr(writer, "_insert", insert)
            with writer._lock:
                writer._connection.execute("PRAGMA query_only = OFF")

        monkeypatch.setattr(writer, "_insert", failing)
        return mend

    return arrange
