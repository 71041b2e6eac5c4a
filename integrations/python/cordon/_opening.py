"""Lets an async object be made at once and started later, since a constructor cannot await."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Generator
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from ._waiting import Changes

if TYPE_CHECKING:
    from typing_extensions import Self


class _Closable(Protocol):
    async def close(self) -> None: ...


T = TypeVar("T", bound=_Closable)


class Opening(Generic[T]):
    def __init__(self, noun: str, make: Callable[[], Awaitable[T]] | None) -> None:
        self._noun = noun
        self._make = make
        self._value: T | None = None
        self._is_busy = False
        self._changes = Changes()

    @classmethod
    def done(cls, value: T) -> Opening[T]:
        opening = cls("", None)
        opening._value = value
        return opening

    @property
    def is_done(self) -> bool:
        return self._value is not None

    @property
    def value(self) -> T:
        if self._value is None:
            raise RuntimeError(f"the {self._noun} has not started: await it, or use `async with`")
        return self._value

    async def open(self) -> T:
        """Makes the value once, however many tasks ask. After a failure, the next one tries."""
        await self._changes.until(lambda: not self._is_busy)
        if self._make:
            self._is_busy = True
            try:
                self._value = await self._make()
                self._make = None
            finally:
                self._is_busy = False
                self._changes.notify()
        return self.value


class Opened(Generic[T]):
    """An object that starts when it is awaited, or in `async with`."""

    _opening: Opening[T]

    async def close(self) -> None:
        """Ends the sandbox, or each of the server's, and returns once the records are signed."""
        if self._opening.is_done:
            await self._opening.value.close()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await self._opening.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
