import gc
import json
import os
import pickle
import re
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path

import pytest
from click.testing import CliRunner
from filelock import FileLock
from hypothesis import settings

from margent import classifier, simulators
from margent.calibration.fitting import axis
from margent.cli.main import margent as command_line
from margent.protocol import Client, DaemonUnavailableError

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

# Imports make many objects and no garbage. Sweeping them is slow, and stalls simulated devices.
gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _lamps_identified_once():
    """Every seeded Raman bench calibrates on the same peaks, and naming them is a pure function."""
    identify, found = axis.identify, {}

    def remembering(*arguments):
        if (key := pickle.dumps(arguments)) not in found:
            found[key] = identify(*arguments)
        return found[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(axis, "identify", remembering)
        yield


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public recordings, whose licences keep them out of this repository."""
    folder = Path(os.environ.get("MARGENT_REFERENCE_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("No reference data. Set MARGENT_REFERENCE_DATA to its folder.")
    return folder


class Command:
    """Runs `margent` as a user does, with a data folder of its own.

    MARGENT_TEST_PYTHON names another Python to run it with, such as one under Wine.
    """

    def __init__(self, data_dir):
        self.data_dir = data_dir
        self.env = {**os.environ, "MARGENT_DATA_DIR": str(data_dir)}

    def argv(self, *arguments):
        python = shlex.split(os.environ.get("MARGENT_TEST_PYTHON", "")) or [sys.executable]
        return [*python, "-m", "margent.cli", *map(str, arguments)]

    def run(self, *arguments, **options):
        done = subprocess.run(
            self.argv(*arguments), env=self.env, capture_output=True, text=True, **options
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments):
        done = self.run(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def refusal(self, *arguments):
        """The message of a command that must fail."""
        done = self.run(*arguments)
        assert done.returncode != 0, done.stdout
        return done.stderr

    @contextmanager
    def serving(self, *arguments):
        """`margent serve` in a process of its own, from when it answers."""
        process = subprocess.Popen(self.argv("serve", *arguments), env=self.env)
        try:
            wait_until(lambda: process.poll() is not None or self._answers(), 150, 0.05)
            assert process.poll() is None, "the daemon did not start"
            yield process
        finally:
            self.end(process)
            process.wait(60)

    def end(self, daemon):
        """In good order. Windows has no signal for that."""
        if sys.platform == "win32" and daemon.poll() is None:
            self.run("shutdown")
        else:
            daemon.terminate()

    def _answers(self):
        try:
            with Client(self.data_dir) as client:
                return client.status()
        except DaemonUnavailableError:
            return None


class InProcessCommand(Command):
    """The same commands without a new interpreter, whose imports are most of a short command."""

    def run(self, *arguments):
        done = CliRunner().invoke(
            command_line, [*map(str, arguments)], env=self.env, catch_exceptions=False
        )
        return subprocess.CompletedProcess(arguments, done.exit_code, done.stdout, done.stderr)


def wait_until(condition, seconds=30, pause_s=0.005):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, "the condition never came true"
        time.sleep(pause_s)
    return result


@pytest.fixture(scope="session")
def until():
    return wait_until


@pytest.fixture(scope="session")
def manual():
    """The text of a docs page, by its file name or its path."""

    def text(page):
        [path] = [page] if isinstance(page, Path) else (ROOT / "docs").rglob(page)
        return path.read_text(encoding="utf-8")

    return text


@pytest.fixture(scope="session")
def examples(manual):
    """By file name, the code blocks of a docs page that begin with `# name`."""

    def blocks(page):
        found = re.finditer(r"```\w+\n(# (\w+\.\w+).*?)```", manual(page), re.DOTALL)
        return {block[2]: block[1] for block in found}

    return blocks


@pytest.fixture
def follow(manual, margent_here, tmp_path, monkeypatch):
    """Runs a docs page's examples in `tmp_path`, in this process, and returns what each printed.

    They are the `margent` lines of its sh blocks, and its python blocks, which share their names.
    `skip` is a pattern for those to leave out, and `fill` maps the page's stand-ins to values.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MARGENT_DATA_DIR", str(margent_here.data_dir))

    def run_page(page, *, skip="$^", fill=None):
        text, names, printed = manual(page), {}, []
        for language, block in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
            lines = re.findall(r"(?:^|&& )(margent [^&\n]*)", block.replace("\\\n", ""), re.M)
            for example in lines if language == "sh" else [block]:
                if re.search(skip, example):
                    continue
                for stand_in, value in (fill or {}).items():
                    example = example.replace(stand_in, value() if callable(value) else value)
                if language == "sh":
                    done = margent_here.run(*shlex.split(example, comments=True)[1:])
                    assert done.returncode == 0, f"{example}\n{done.stderr}"
                    printed.append(done.stdout)
                else:
                    with redirect_stdout(StringIO()) as output:
                        exec(example, names)
                    printed.append(output.getvalue())
        assert printed, f"{page} has no examples"
        return printed

    return run_page


@pytest.fixture(scope="session")
def simulated_model(tmp_path_factory):
    """Gives the file of a small model for a simulated rig, trained once for all test workers."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if os.environ.get("PYTEST_XDIST_WORKER") else folder

    def model(rig="raman", patients=30):
        path = folder / f"{rig}-{patients}.model"
        with FileLock(f"{path}.lock"):
            if not path.exists():
                spectra = simulators.simulate(rig, simulators.cohort(patients))
                labels = {"tumour": ["tumour"], "non_tumour": ["non-tumour"]}
                classifier.train(spectra, modality=rig, method="pca-lda", jobs=1, **labels).save(
                    path
                )
        return path

    return model


@pytest.fixture
def margent(tmp_path):
    return Command(tmp_path / "data")


@pytest.fixture
def margent_here(margent):
    return InProcessCommand(margent.data_dir)
