"""Lets an async object be made at once and started later, since a constructor cannot await."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from ._waiting import Changes

T = TypeVar("T")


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
