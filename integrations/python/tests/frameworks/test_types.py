"""Checks the adapters against the frameworks' own types, which tools/lint does not have."""

from pathlib import Path

import pytest
from mypy import api


def test_strict_types(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(Path(__file__).parents[2])
    report, errors, status = api.run(["--strict", "--cache-dir", str(tmp_path), "cordon", "tests"])
    assert status == 0, report + errors
