"""Label files as text."""

import re
from pathlib import Path

from kernelweave.datasets.listing import entries
from kernelweave.errors import InputError, require


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8 "
            '(in a spreadsheet, as "CSV UTF-8").'
        ) from error


def read_fields(path: Path) -> list[tuple[int, list[str]]]:
    """The line number and the space-separated fields of each line that has any."""
    lines = enumerate(read_text(path).split("\n"), start=1)
    return [(number, fields) for number, line in lines if (fields := line.split())]


def one_file(folder: Path, setting: str, given: str | None, pattern: str) -> Path:
    """The file that a reader's setting names, or else the only one whose name fits `pattern`."""
    if given is not None:
        return folder / given
    found = [
        entry.name
        for entry in entries(folder)
        if re.fullmatch(pattern, entry.name, re.IGNORECASE) and entry.is_file()
    ]
    require(
        len(found) == 1,
        f"{folder} should hold one {setting} file, but has {' and '.join(found) or 'none'}. "
        f"Keep just one, called {setting}.txt, or give its name as the reader's `{setting}`.",
    )
    return folder / found[0]
