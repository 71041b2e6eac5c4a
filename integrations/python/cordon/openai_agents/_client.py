"""Makes, resumes and deletes the SDK's sessions."""

from __future__ import annotations

import functools
import uuid
import weakref
from collections.abc import Mapping

from agents.sandbox import Manifest, SnapshotSpec, resolve_snapshot
from agents.sandbox.session import (
    BaseSandboxClient,
    Dependencies,
    Instrumentation,
    SandboxSession,
    SandboxSessionState,
)
from agents.sandbox.snapshot import SnapshotBase

from .. import AsyncServer, Server
from .._approvals import OnApproval
from ._session import CordonSandboxSession, CordonSandboxSessionState


class CordonSandboxClient(BaseSandboxClient[None]):
    """Gives each session a new sandbox of the server.

    The policy belongs to the server and is no part of a session's saved state, so neither a
    manifest nor a resumed state can widen it.
    """

    backend_id = "cordon"
    supports_default_options = True

    def __init__(
        self,
        server: Server | AsyncServer,
        *,
        labels: Mapping[str, str] | None = None,
        on_approval: OnApproval | None = None,
        instrumentation: Instrumentation | None = None,
        dependencies: Dependencies | None = None,
    ) -> None:
        aio = server.aio if isinstance(server, Server) else server
        self._new_sandbox = functools.partial(aio.sandbox, labels=labels, on_approval=on_approval)
        self._instrumentation = instrumentation
        self._dependencies = dependencies
        self._sessions: weakref.WeakValueDictionary[uuid.UUID, CordonSandboxSession]
        self._sessions = weakref.WeakValueDictionary()

    async def create(
        self,
        *,
        snapshot: SnapshotSpec | SnapshotBase | None = None,
        manifest: Manifest | None = None,
        options: None = None,
    ) -> SandboxSession:
        if options is not None:
            raise TypeError("CordonSandboxClient takes no options: give them to its server")
        session_id = uuid.uuid4()
        state = CordonSandboxSessionState(
            session_id=session_id,
            manifest=self._validate_manifest_for_create(manifest or Manifest()),
            snapshot=resolve_snapshot(snapshot, str(session_id)),
        )
        return self._session_for(state)

    async def resume(self, state: SandboxSessionState) -> SandboxSession:
        if not isinstance(state, CordonSandboxSessionState):
            raise TypeError(f"CordonSandboxClient cannot resume a session of type {state.type!r}")
        state.assert_path_grants_rebound()
        return self._session_for(state)

    async def delete(self, session: SandboxSession) -> SandboxSession:
        if not isinstance(session._inner, CordonSandboxSession):
            raise TypeError("CordonSandboxClient can delete only its own sessions")
        await session._inner.shutdown()
        return session

    def deserialize_session_state(self, payload: dict[str, object]) -> SandboxSessionState:
        return self._deserialize_session_state_payload(payload, CordonSandboxSessionState)

    def _session_for(self, state: CordonSandboxSessionState) -> SandboxSession:
        earlier = self._sessions.get(state.session_id)
        session = CordonSandboxSession(state, self._new_sandbox, earlier.box if earlier else None)
        self._sessions[state.session_id] = session
        return self._wrap_session(session, instrumentation=self._instrumentation)
