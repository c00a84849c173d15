"""CSV in which a user's text stays text when a spreadsheet opens it."""

import csv
import io
import math
import re
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import TextIO

# Where a cell could begin with a formula: some locales split cells at semicolons or tabs.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[ \"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?", re.ASCII)


def write_csv(lines: Iterable[Iterable[object]], target: Path | TextIO) -> None:
    """Write lines of cells, the header first. None and NaN are left empty.

    Text that a spreadsheet would run gets a leading apostrophe; numbers, such as a class named
    -1, are left alone.
    """
    text = "".join(map(_line, lines)).encode(errors="backslashreplace")
    if isinstance(target, Path):
        target.write_bytes(text)
    else:
        target.write(text.decode())


def _line(cells: Iterable[object]) -> str:
    # With its default line ending, the csv module quotes both kinds of line break.
    line = io.StringIO()
    csv.writer(line).writerow(map(_cell, cells))
    return line.getvalue().removesuffix("\r\n") + "\n"


def _cell(value: object) -> str:
    if isinstance(value, Real):
        return "" if math.isnan(value) else str(value)
    text = "" if value is None else str(value)
    return text if _NUMBER.fullmatch(text) else _FORMULA.sub("'", text)
