import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_every_package_is_listed_for_the_wheel():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    tops = [path.parent for path in ROOT.glob("*/__init__.py")]
    found = {
        ".".join(("margent", *path.parent.relative_to(ROOT).parts))
        for top in tops
        for path in top.rglob("__init__.py")
    }
    assert found == set(project["tool"]["setuptools"]["packages"])
