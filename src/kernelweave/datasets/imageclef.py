"""The ImageCLEF photo annotation tasks: a list of concepts and a 0/1 table."""

from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from kernelweave.datasets.assemble import assemble, locate
from kernelweave.datasets.dataset import Dataset
from kernelweave.datasets.text import one_file, read_fields
from kernelweave.errors import InputError, require


@dataclass(frozen=True)
class ImageClef:
    """`concepts` has `<number> <name>` a line; `annotations` has an image and a 0 or 1 a concept.

    Both are found by those words in their names unless they are set.
    """

    concepts: str | None = None
    annotations: str | None = None

    def read(self, folder: Path) -> Dataset:
        listing = one_file(folder, "concepts", self.concepts, r"(?!.*annotation).*concept.*\.txt")
        table = one_file(folder, "annotations", self.annotations, r".*annotation.*\.txt")
        concepts = _read_concepts(listing)
        rows = []
        for line, (written, *marks) in read_fields(table):
            where = f"{table}, line {line}"
            require(
                len(marks) == len(concepts),
                f"{where}: {len(marks)} values follow the image's name, "
                f"but {listing.name} lists {len(concepts)} concepts.",
            )
            if wrong := set(marks) - {"0", "1"}:
                raise InputError(f"{where}: values must be 0 or 1, not {min(wrong)!r}.")
            rows.append((where, written, set(compress(concepts, map("1".__eq__, marks)))))
        require(rows, f"{table} is empty.")
        return assemble(folder, concepts, *locate(folder, rows))


def _read_concepts(path: Path) -> list[str]:
    """Names in the order of the table's columns: by number if they are numbered."""
    rows = read_fields(path)
    if any(fields[0].isdecimal() and fields[1:] for _, fields in rows):
        while not rows[0][1][0].isdecimal():  # the header
            rows.pop(0)
        for line, fields in rows:
            require(
                fields[0].isdecimal() and fields[1:],
                f"{path}, line {line}: expected a number and a name, not {' '.join(fields)!r}.",
            )
        numbered = sorted((int(fields[0]), " ".join(fields[1:])) for _, fields in rows)
        for expected, (number, name) in enumerate(numbered, start=numbered[0][0]):
            require(number == expected, f"{path}: {name} has the number {number}, not {expected}.")
        names = [name for _, name in numbered]
    else:
        names = [" ".join(fields) for _, fields in rows]
    require(names, f"{path} lists no concept.")
    for name in names:
        require(names.count(name) == 1, f"{path} lists {name} more than once.")
    return names
