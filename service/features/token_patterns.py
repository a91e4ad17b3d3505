r"""Which token patterns the server may run: those whose time is linear in the text.

A pattern is one or more alternatives. Each is a fixed number of single characters or classes,
of which only the last may repeat a varying number of times. It may start with \b, and if it
does it may end with \b too.

Without the final \b, an attempt either fails within the fixed number of steps or keeps all that
it has read. With it, an attempt gives back only what follows the last word boundary in the
repeated part, and since attempts start on boundaries, only a fixed number read that again.
"""

import re

_LONGEST = 200
_CHARACTER = r"""(?:
    \\[wWdDsSnt] | \\[^A-Za-z0-9] | \\u[0-9a-fA-F]{4}
  | \[\^?+(?:\\.|[^\\\[\]])++\]
  | [^\\\[\](){}|*+?^$]
)"""
_STARRED = rf"(?:{_CHARACTER}(?!\*))++{_CHARACTER}\*"
_FIXED = rf"(?:{_CHARACTER}(?:\{{[1-9]\}}(?![+{{]))?)++"
_TOKEN = rf"(?:{_STARRED}|{_FIXED}(?:\+|\{{[1-9]\d?,\d{{0,3}}\}})?)"
_GROUPED = rf"(?:{_TOKEN}|\((?:\?:)?{_TOKEN}\))"
_ALTERNATIVE = rf"(?>\\b{_GROUPED}(?:\\b)?|{_GROUPED})"
_SAFE = re.compile(rf"(?:\(\?[aiu]{{1,2}}\))?{_ALTERNATIVE}(?:\|{_ALTERNATIVE})*", re.VERBOSE)


def compile_token_pattern(pattern: str) -> re.Pattern[str]:
    """Raises ValueError for one that is not of the form above."""
    if len(pattern) > _LONGEST or not _SAFE.fullmatch(pattern):
        raise ValueError("the token pattern is not of a form that is known to end quickly")
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise ValueError(f"the token pattern is not valid: {error}") from error
    if compiled.groups > 1:
        raise ValueError("the token pattern has more than one group")
    return compiled
