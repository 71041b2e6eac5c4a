"""LangChain's own checks of a sandbox backend."""

from collections.abc import Iterator

import pytest
from langchain_tests.integration_tests import SandboxIntegrationTests

from cordon import Server
from cordon.deepagents import CordonSandbox


class TestCordon(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    def sandbox(self, server: Server) -> Iterator[CordonSandbox]:
        with server.sandbox() as box:
            yield CordonSandbox(box)
