"""What an installed copy has, and what earlier releases stored."""

import json
import runpy
import tomllib

import verixrl
from tests.conftest import ROOT


def test_every_package_and_data_file_is_shipped():
    setup = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    folders = {"verixrl.models": ROOT / "models"} | {
        ".".join(path.parent.relative_to(ROOT).parts): path.parent
        for path in (ROOT / "verixrl").rglob("__init__.py")
    }
    assert sorted(setup["packages"]) == sorted(folders)
    shipped = {
        path
        for package, folder in folders.items()
        for pattern in ("*.py", *setup["package-data"].get(package, ()), "templates/*")
        for path in folder.glob(pattern)
    }
    present = (path for top in ("verixrl", "models") for path in (ROOT / top).rglob("*"))
    assert {
        path for path in present if path.is_file() and "__pycache__" not in path.parts
    } == shipped


def test_every_public_name_exists():
    for name in verixrl.__all__:
        assert getattr(verixrl, name).__name__ == name


def test_a_json_result_of_format_1_keeps_its_keys_and_values(cli):
    def assert_within(stored, current):
        if isinstance(stored, dict):
            for key, value in stored.items():
                assert_within(value, current[key])
        elif isinstance(stored, list):
            for value, other in zip(stored, current, strict=True):
                assert_within(value, other)
        else:
            assert stored == current

    stored = json.loads((ROOT / "tests" / "stored" / "verify-1.json").read_text())
    assert_within(stored, json.loads(cli("verify", "one-passage", "--route", "E", "--json").stdout))


def test_the_route_example_runs(capsys):
    runpy.run_path(str(ROOT / "examples" / "route_options.py"))
    assert capsys.readouterr().out.count("at slip 0.1") == 3
