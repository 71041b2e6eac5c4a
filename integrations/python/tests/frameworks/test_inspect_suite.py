"""Inspect's own checks of a sandbox environment, under the policy that the package ships."""

from collections.abc import AsyncIterator

import pytest
from inspect_ai.util import SandboxEnvironment, SandboxUserUnsupportedError
from inspect_ai.util._sandbox.self_check import *

from cordon.inspect_ai import CordonEnvironment

# Each becomes root and adds an account. A sandbox has one user, who can never gain rights.
NEED_A_SECOND_USER = {"test_exec_as_user", "test_read_file_as_user", "test_write_file_as_user"}


@pytest.fixture
async def sandbox_env(request: pytest.FixtureRequest) -> AsyncIterator[SandboxEnvironment]:
    if request.node.originalname in NEED_A_SECOND_USER:
        request.applymarker(
            pytest.mark.xfail(
                reason="a sandbox has one user", raises=SandboxUserUnsupportedError, strict=True
            )
        )
    environments = await CordonEnvironment.sample_init("suite", None, {})
    yield environments["default"]
    await CordonEnvironment.sample_cleanup("suite", None, environments, False)
