"""The build back end of the checkout's root. It builds the package in integrations/python."""

from __future__ import annotations

import os

from hatchling import build


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, object] | None = None,
    metadata_directory: str | None = None,
) -> str:
    wheel_directory = os.path.abspath(wheel_directory)
    os.chdir("integrations/python")
    return build.build_wheel(wheel_directory, config_settings, metadata_directory)


def build_sdist(sdist_directory: str, config_settings: dict[str, object] | None = None) -> str:
    raise RuntimeError("Cordon's package builds only as a wheel")
