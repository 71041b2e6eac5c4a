"""Fixtures for tests that drive real sandboxes, with a store of their own."""

from collections.abc import Iterator
from pathlib import Path

import pytest
from helpers import write_policy

from cordon import Sandbox, Server


@pytest.fixture(scope="session", autouse=True)
def store(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    folder = tmp_path_factory.mktemp("store")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CORDON_HOME", str(folder))
        yield folder


@pytest.fixture(scope="session")
def policy(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_policy(tmp_path_factory.mktemp("policy"))


@pytest.fixture(scope="session")
def server(store: Path, policy: Path) -> Iterator[Server]:
    with Server(policy, pool=1) as started:
        yield started


@pytest.fixture
def box(server: Server) -> Iterator[Sandbox]:
    with server.sandbox() as started:
        yield started
