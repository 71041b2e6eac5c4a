"""LangChain's own checks of a sandbox backend."""

from collections.abc import Iterator
from importlib.metadata import version

import pytest
from helpers import write_policy
from langchain_tests.integration_tests import SandboxIntegrationTests

from cordon import Sandbox
from cordon.deepagents import CordonSandbox

# The suite predates deepagents 0.7, whose own BaseSandbox changed what these check.
OUTDATED = {
    "test_write_existing_file_fails": "write overwrites",
    "test_glob": "glob returns absolute paths",
    "test_glob_basic_pattern": "glob returns absolute paths",
    "test_glob_hidden_files_explicitly": "glob returns absolute paths",
    "test_glob_with_character_class": "glob returns absolute paths",
    "test_glob_with_question_mark": "glob returns absolute paths",
    "test_glob_with_directories": "glob returns only files",
}


@pytest.fixture(autouse=True)
def expect_outdated_checks_to_fail(request: pytest.FixtureRequest) -> None:
    change = OUTDATED.get(request.node.originalname)
    if change and not version("deepagents").startswith("0.6."):
        reason = f"since deepagents 0.7, {change}"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))


class TestCordon(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    @classmethod
    def sandbox(cls, tmp_path_factory: pytest.TempPathFactory) -> Iterator[CordonSandbox]:
        rules = 'env { set PATH = "/usr/bin:/bin:/tmp/bin" }'
        with Sandbox(write_policy(tmp_path_factory.mktemp("policy"), rules)) as box:
            # The suite runs `python`, which Debian has only as `python3`.
            box.run("mkdir /tmp/bin && ln -s /usr/bin/python3 /tmp/bin/python").check()
            yield CordonSandbox(box)
