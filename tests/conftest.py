import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public recordings, whose licences keep them out of this repository."""
    folder = Path(os.environ.get("MARGENT_REFERENCE_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("No reference data. Set MARGENT_REFERENCE_DATA to its folder.")
    return folder


class Command:
    """Runs `margent` as a user does, with a data folder of its own."""

    def __init__(self, data_dir):
        self.data_dir = data_dir
        self.env = {**os.environ, "MARGENT_DATA_DIR": str(data_dir)}

    def argv(self, *arguments):
        return [sys.executable, "-m", "margent.cli", *map(str, arguments)]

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


@pytest.fixture
def margent(tmp_path):
    return Command(tmp_path / "data")
