"""Fixtures that any test may use."""

import pytest

from harness import on_one_cpu


@pytest.fixture
def one_cpu():
    with on_one_cpu():
        yield
