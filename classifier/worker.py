"""The scoring worker: a child of the daemon that can be killed without losing anything."""

import gc
import os
import signal
import sys
import threading

import zmq

from ..protocol import Message, Packet, Reason, Verdict, scoring
from ..protocol.commands import Refused
from ..protocol.connection import new_socket, secure
from ..protocol.wire import decode, encode
from ..spectra import MargentError
from . import Model, load_model


class Worker:
    def __init__(self) -> None:
        self._model: Model | None = None

    def answer(self, packet: Packet) -> Message:
        match packet.body:
            case scoring.LoadModel(keep=keep):
                try:
                    model = load_model(packet.arrays["file"].tobytes())  # also checks and warms it
                except MargentError as error:
                    return Refused(code="bad-model", detail=str(error))
                if keep:
                    self._model = model
                return scoring.ModelLoaded(card=model.card)
            case scoring.ScoreJob() as job if self._model is not None:
                try:
                    [verdict] = self._model.assess(job.to_spectra(packet.arrays))
                except MargentError as error:
                    verdict = Verdict.no_result(Reason.MODEL_MISMATCH, str(error))
                return scoring.Scored(model=self._model.card.hash, verdict=verdict)
            case _:
                return scoring.WorkerHello()


def _exit_with_the_daemon(link_lost: zmq.Socket) -> None:
    # Not by waiting on standard input: on Windows, libraries that are loading wait behind it.
    link_lost.recv_multipart()
    os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the daemon, which then ends us
    gc.set_threshold(50_000)  # loading the kernels makes many objects and no garbage
    setup = scoring.WorkerSetup.model_validate_json(sys.stdin.readline())
    socket = new_socket(zmq.Context.instance(), zmq.DEALER)
    socket.routing_id = setup.routing_id.encode()
    socket.sndtimeo = socket.rcvtimeo = -1
    secure(socket, **setup.model_dump(include={"server_key", "public_key", "secret_key"}))
    link_lost = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED)
    threading.Thread(target=_exit_with_the_daemon, args=(link_lost,), daemon=True).start()
    socket.connect(setup.address)
    socket.send_multipart(encode(scoring.WorkerHello(), cause=setup.routing_id))
    worker = Worker()
    while True:
        packet = decode(socket.recv_multipart())
        socket.send_multipart(encode(worker.answer(packet), cause=packet.envelope.id))


if __name__ == "__main__":
    main()
