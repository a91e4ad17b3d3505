"""Finding installed fonts for the scripts that Matplotlib's own font lacks, such as Chinese."""

import warnings
from collections.abc import Iterator
from contextlib import suppress

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text

OWN_FONT = "DejaVu Sans"

# It matches only this warning, which would copy users' text into the log.
warnings.filterwarnings("ignore", "Glyph .* missing from")


def choose_fonts(figure: Figure) -> bool:
    """Whether every character of the figure now has a font."""
    texts = figure.findobj(Text)
    missing = {char for text in texts for char in text.get_text() if char.isprintable()}
    families = []
    for family, path in _installed():
        if found := _covered(path, missing):
            families.append(family)
            missing -= found
        if not missing:
            break
    for text in texts:
        text.set_fontfamily(families)
    return not missing


def _installed() -> Iterator[tuple[str, str]]:
    """Each family's name and file, with those that look like our own first."""
    yield OWN_FONT, findfont(FontProperties(family=OWN_FONT))
    fonts = sorted(fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name))
    # Last Resort claims every character, and draws a box for each.
    yield from {
        font.name: font.fname
        for font in fonts
        if font.style == "normal" and "LastResort" not in font.name.replace(" ", "")
    }.items()


def _covered(path: str, chars: set[str]) -> set[str]:
    with suppress(OSError, RuntimeError):  # removed since Matplotlib listed it
        font = get_font(path)
        return {char for char in chars if font.get_char_index(ord(char))}
    return set()
