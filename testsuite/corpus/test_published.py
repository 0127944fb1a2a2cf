"""The published bugs of the package that builds quickly. `python3 -m corpus.published` has all of them."""

from pathlib import Path

import pytest

from corpus.published.packages import NotOffered
from corpus.published.results import find_surprises


def test_lua(tmp_path: Path) -> None:
    try:
        assert find_surprises("lua", tmp_path) == []
    except NotOffered as reason:
        pytest.skip(str(reason))
