"""The docs' examples run, and what the docs point to exists."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from margent.acquisition.settings import Settings
from margent.cli.main import margent as command_line
from margent.console.troubleshooting import ADVICE
from margent.protocol import Reason

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def run_example(files, folder, *argv):
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    env = {**os.environ, "MARGENT_DATA_DIR": str(folder / "data")}
    done = subprocess.run(
        [sys.executable, *argv], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_integrators_example_passes(examples, tmp_path):
    assert "2 passed" in run_example(examples("testing.md"), tmp_path, "-m", "pytest")


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            headings = (
                re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                if anchor and target.exists()
                else []
            )
            slugs = {
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            }
            if not target.exists() or (anchor and anchor not in slugs):
                broken.append((page.name, file, anchor))
    assert not broken


def test_every_command_and_option_that_a_page_names_exists():
    context, unknown = click.Context(command_line), []
    for page in PAGES:
        text = page.read_text("utf-8").replace("\\\n", "")
        spans = re.findall(r"`margent ([^`]*)`", text)
        for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL):
            spans += re.findall(r"\bmargent ([^&#\n]*)", block)
        for span in spans:
            command, words = command_line, span.split()
            while isinstance(command, click.Group) and words and words[0][0].isalpha():
                command = command.get_command(context, words.pop(0))
            known = command and {
                o for p in command.get_params(context) for o in p.opts + p.secondary_opts
            }
            if not known or set(re.findall(r"(?<!\S)--[\w-]+", span)) - known:
                unknown.append((page.name, span))
    assert not unknown


def test_every_hazard_names_tests_that_exist(manual):
    table = manual("hazards.md")
    rows = dict(re.findall(r"^\| ([A-Z]\d+) \|(.*)", table, re.M))
    counts = {"F": 7, "N": 26, "S": 16, "I": 11, "L": 17, "Z": 8, "D": 8, "P": 10}
    assert set(rows) == {f"{k}{n}" for k, count in counts.items() for n in range(1, count + 1)}
    for code, row in rows.items():
        named = re.findall(r"`([\w/]+\.py)::(\w+)`", row)
        assert named, code
        for file, test in named:
            assert f"def {test}(" in (ROOT / "tests" / file).read_text(encoding="utf-8"), (
                code,
                test,
            )


@pytest.mark.parametrize(("name", "last"), [("score.py", "tumour"), ("client.py", "streamed True")])
def test_the_python_examples_run(examples, tmp_path, name, last):
    assert run_example(examples("python.md"), tmp_path, name).rstrip().endswith(last)


def test_the_operators_commands_work(follow, simulated_rig, margent_here):
    rig = simulated_rig(data_dir=margent_here.data_dir, in_process=True)
    made = rig.measure()
    *_, replayed, saved, _ = follow(
        "daemon.md", skip="margent (doctor|serve)", fill={"[ID...]": made.id}
    )
    assert "1 the same" in replayed and "Nothing is lost" in saved


@pytest.mark.parametrize("page", ["daemon.md", "safety.md"])
def test_the_settings_shown_are_the_defaults(manual, page):
    [block] = re.findall(r"```toml\n(.*?)```", manual(page), re.DOTALL)
    [(name, table)] = tomllib.loads(block).items()
    kind = Settings.model_fields[name].annotation
    assert kind.model_validate(table) == kind()


def test_troubleshooting_has_every_reason_in_the_words_of_the_console(manual):
    rows = re.findall(r"^\| `(.*?)` \| (.*?) \| (.*?) \|$", manual("troubleshooting.md"), re.M)
    assert sorted(rows) == sorted((reason, ADVICE[reason], reason.action) for reason in Reason)


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\((docs/[^)#]*)", (ROOT / "README.md").read_text("utf-8"))
    assert {page.relative_to(ROOT).as_posix() for page in PAGES[1:]} - set(linked) == set()


def test_help_lists_every_command_whole_and_explains_every_option():
    def check(group, *path):
        shown = CliRunner().invoke(command_line, [*path, "--help"], terminal_width=60).output
        for name in group.list_commands(context):
            command = group.get_command(context, name)
            summary = re.split(r"(?<=\.)\s", command.help.strip())[0]
            assert "".join(f"{name}{summary}".split()) in "".join(shown.split())
            assert all(each.help for each in command.params if isinstance(each, click.Option)), name
            if isinstance(command, click.Group):
                check(command, *path, name)

    context = click.Context(command_line)
    check(command_line)
