"""Label files as text."""

from pathlib import Path

from kernelweave.errors import InputError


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
