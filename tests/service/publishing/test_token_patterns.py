"""The server runs a user's pattern only if it cannot take long."""

import pytest

from service.features.token_patterns import compile_token_pattern


@pytest.mark.parametrize(
    "pattern",
    [
        r"(?u)\b\w\w+\b",
        r"(?u)\b\w+\b",
        r"\w{1,}",
        r"\S+",
        r"[^,\s]+",
        r"\b[a-zA-Z]{3,15}\b",
        r"(?u)\b[^\d\W]\w*\b",
        r"\b([a-z]{2}[a-z0-9]+)\b",
        r"(?u)\b\w\w+\b|!|\?|\"|\'",
        r"#\w+|@\w+|[\u4e00-\u9fff]",
        r".",
    ],
)
def test_the_usual_patterns_are_taken(pattern):
    assert compile_token_pattern(pattern).pattern == pattern


@pytest.mark.parametrize(
    "pattern",
    [
        r"(\w+)+!",  # exponential
        r"(?:a|a)+b",
        r"(?:\w+){9}",
        r"\w+\w+\w+!",  # a power of the length
        r"\w+!",  # quadratic
        r"\w*!",
        r"[a-z]+\b",
        r"\b[a-z ]+!",
        r"\w+$",
        r"(?=\w+!)\w",
        r"(\w)\1",
        r"[^]+]+!",  # here the first ] is a member of the class
        r"[]+]+!",
        r"[\]+]+!",
        r"(?x)\w+ !",
        r"\w{9}{9}",
        r"\w*",  # these match nothing at every place
        r"\w+|",
        "",
        r"[z-a]+",
        r"(\w+)|(\d+)",
        "a" * 201,
    ],
)
def test_all_others_are_refused(pattern):
    with pytest.raises(ValueError, match="token pattern"):
        compile_token_pattern(pattern)
