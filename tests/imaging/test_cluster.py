import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

from margent.imaging import ClusterError, analyse_map, on_cluster, tiles
from margent.spectra import write_table

distributed = pytest.importorskip("distributed")

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
# Left on, Dask's own monitoring costs more than the work.
QUIET = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "5s",
}


@contextmanager
def dask(*arguments):
    command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
    with subprocess.Popen(command, env=os.environ | QUIET, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def test_two_workers_give_the_local_result_even_when_one_is_killed(
    margent_here, cube, as_map, train, training, until, tmp_path, monkeypatch
):
    monkeypatch.setattr(tiles, "_TILE_VALUES", 5000)
    spectra, notice = as_map(cube(7)), tmp_path / "scheduler.json"
    local = analyse_map(spectra, model=training.model)
    worker = "worker", "--scheduler-file", notice, "--no-nanny", "--nthreads", 1
    with (
        dask("scheduler", "--port", 0, "--scheduler-file", notice),
        dask(*worker) as first,
        dask(*worker) as second,
    ):
        until(lambda: notice.exists() and notice.read_text(encoding="utf-8").endswith("}"), 120)
        address = json.loads(notice.read_text(encoding="utf-8"))["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            with on_cluster(address):
                remote = train()
            np.testing.assert_allclose(remote.held_out, training.held_out, atol=1e-9)
            counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
            assert min(counts.values()) > 0

        ids = [str(row % 8) for row in range(120)]
        labels = ["a" if row % 30 < 15 else "b" for row in range(120)]
        write_table(as_map(cube(6)[-4:], patients=ids, labels=labels), tmp_path / "t.csv")
        study = "train", tmp_path / "t.csv", "--modality", "ftir", "--method", "pca-lda"
        study += "--tumour", "a", "--non-tumour", "b", "--out", tmp_path / "m"
        there, here = margent_here.json(*study, "--cluster", address), margent_here.json(*study)
        assert there["validation"] == here["validation"]

        def killing(process):
            return lambda stage, done, total: done == 5 and process.kill()

        with on_cluster(address):
            survived = analyse_map(spectra, model=training.model, progress=killing(first))
        assert first.wait(30) != 0
        np.testing.assert_array_equal(survived.components, local.components)
        np.testing.assert_array_equal(survived.decision.scores, local.decision.scores)
        np.testing.assert_array_equal(survived.decision.outcomes, local.decision.outcomes)

        with pytest.raises(ClusterError, match="lost its workers"), on_cluster(address, 3):
            analyse_map(spectra, progress=killing(second))


def test_an_address_without_a_scheduler_is_refused():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(ClusterError, match="dask scheduler"), on_cluster(address, 0.6):
            pass
