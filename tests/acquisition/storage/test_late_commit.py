"""A negative stands only once it is known to have been stored in time."""

import shutil
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing

import pytest

from margent.acquisition import Archive, back_up, restore, salvage
from margent.acquisition.instrument.timekeeper import Stopwatch
from margent.acquisition.measuring.outcomes import Pending, Recorder, recover
from margent.acquisition.storage.journal import JOURNAL_FILE, Journal
from margent.protocol import Outcome, Reason, Started, Verdict

NEGATIVE = Verdict(outcome=Outcome.NON_TUMOUR, score=-3)


class Press(Stopwatch):
    """Calls `after_commit` when it is read after the outcome's commit, and gives that time."""

    def __init__(self, journal, after_commit):
        self._journal, self._after_commit = journal, after_commit

    @property
    def elapsed_s(self):
        return self._after_commit() if self._journal.get("outcome", "request-1") else 1


@pytest.fixture
def journal(tmp_path):
    (tmp_path / "data").mkdir()
    with Journal(tmp_path / "data" / JOURNAL_FILE, writable=True) as opened:
        yield opened


def decide(journal, after_commit):
    """Returns what was told."""
    plan = {"recipe": "margin", "expected_s": 1, "deadline_s": 10, "simulated": True}
    started, told = Started(id="request-1", number=1, time="2027-01-01T00:00:00Z", **plan), []
    recorder = Recorder(journal, told.append)
    recorder.begin(started)
    recorder.decide(Pending(started, Press(journal, after_commit), []), NEGATIVE)
    recorder.flush()
    return told


def stored(folder):
    with Archive.open(folder) as archive:
        return list(archive.measurements())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot copy the files in use")
@pytest.mark.parametrize("elapsed_s", [1, 11])
def test_no_crash_after_a_commit_leaves_a_late_negative_standing(journal, tmp_path, elapsed_s):
    crashes, folder = [], journal.path.parent

    def crash(statement="BEGIN"):
        if statement.startswith("BEGIN") and journal.get("outcome", "request-1"):
            crashes.append(shutil.copytree(folder, tmp_path / f"crash-{len(crashes)}"))

    journal._writer._connection.set_trace_callback(crash)
    [told] = decide(journal, lambda: elapsed_s)
    journal._writer._connection.set_trace_callback(None)
    crash()
    assert stored(crashes[-1]) == [told]
    assert (told.outcome is Outcome.NON_TUMOUR) == (elapsed_s == 1)
    for crashed in crashes if elapsed_s > 10 else crashes[:1]:
        [found] = stored(crashed)
        assert found.void and (found.reason, found.score) == (Reason.DEADLINE, None)
        for save in (back_up, salvage):
            save(crashed, saved := tmp_path / f"{crashed.name}-{save.__name__}.backup")
            restore(saved, saved.with_suffix(""))
            assert stored(saved.with_suffix("")) == [found]
        with Journal(crashed / JOURNAL_FILE, writable=True) as restarted:
            recover(restarted)
            assert not restarted.unconfirmed() and len(restarted.find("annotation")) == 1
        assert stored(crashed) == [found]


def test_a_negative_that_the_disk_cannot_confirm_is_told_as_it_is_read(journal):
    with ExitStack() as locks:

        def lock_once(times=iter([True, False])):  # noqa: B008
            if next(times, False):
                other = locks.enter_context(closing(sqlite3.connect(journal.path)))
                journal._writer._connection.execute("PRAGMA busy_timeout = 0")
                other.execute("BEGIN IMMEDIATE")
            else:
                locks.close()
            return 1

        [told] = decide(journal, lock_once)
    assert told.reason is Reason.DEADLINE and stored(journal.path.parent) == [told]


def test_a_query_between_the_commit_and_its_confirmation_gets_the_final_outcome(journal):
    with ThreadPoolExecutor(1) as queries:
        asked = []

        def ask():
            asked.append(queries.submit(Archive(journal).page))
            wait(asked, 0.1)
            return 1

        told = decide(journal, ask)
        assert told[0].outcome is Outcome.NON_TUMOUR and asked[0].result() == told
