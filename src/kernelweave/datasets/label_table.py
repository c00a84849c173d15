"""A table with a column of image names and labels beside it."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from kernelweave.datasets.assemble import assemble, mismatches
from kernelweave.datasets.dataset import Dataset
from kernelweave.datasets.image_index import ImageIndex
from kernelweave.datasets.label_lists import labels_in
from kernelweave.datasets.listing import note
from kernelweave.datasets.sheet import Column, Sheet, read_sheet, same_name
from kernelweave.errors import InputError, require

_LABEL_HEADER = re.compile(
    r"(labels?|class(es)?|categor(y|ies)|tags?|concepts?|keywords?|targets?)([ _-]?names?)?", re.I
)
_YES = re.compile(r"1([.,]0+)?(e\+?0+)?|true|yes|y|x", re.I)
_NO = re.compile(r"0([.,]0+)?(e\+?0+)?|false|no|n", re.I)

Present = dict[str, set[str]]  # image -> its concepts


@dataclass(frozen=True)
class LabelTable:
    """One label an image, lists of labels, several rows an image, or a 0/1 column a concept.

    `table` and `images` are relative to the dataset's folder, or absolute. The other settings
    are needed only where an error asks for them. `separator` splits a list of labels in one
    cell, and "" keeps every cell whole.
    """

    table: str = "labels.csv"
    images: str = "."
    image_column: str | None = None
    label_columns: tuple[str, ...] = ()
    separator: str | None = None

    def read(self, folder: Path) -> Dataset:
        require((folder / self.table).is_file(), f"There is no label table {folder / self.table}.")
        index = ImageIndex(folder / self.images)
        sheet = read_sheet(folder / self.table, index, self.image_column)
        columns = self._label_columns(sheet)
        blank: list[str] = []
        if len(columns) > 1 or (_is_binary(columns[0]) and not _is_label(columns[0])):
            concepts = sorted(column.name for column in columns)
            present = _from_marks(sheet, columns)
        else:
            present = _from_names(sheet, columns[0], self.separator)
            concepts = sorted(set().union(*present.values()))
            if all(len(labels) <= 1 for labels in present.values()):
                # Among classes, an empty cell means "not labelled", not "none of these".
                blank = [image for image, labels in present.items() if not labels]
                present = {image: labels for image, labels in present.items() if labels}
        require(any(present.values()), f"{sheet.path} gives no image a label.")

        notes = (
            mismatches(index, set(sheet.images), sheet.missing)
            + note("Images with an empty label, left out", blank)
            + note("Columns not used", [c.name for c in sheet.columns if c not in columns])
            + note(
                "Images on several rows, given the labels of all",
                [image for image, rows in Counter(sheet.images).items() if rows > 1],
            )
            + note("Labels that differ only in case or punctuation, kept apart", _alike(concepts))
        )
        exclusive = len(concepts) > 1 and all(len(labels) == 1 for labels in present.values())
        return replace(assemble(index.folder, concepts, present, notes), exclusive=exclusive)

    def _label_columns(self, sheet: Sheet) -> list[Column]:
        names = [column.name for column in sheet.columns]
        if self.label_columns:
            for wanted in self.label_columns:
                require(
                    any(same_name(name, wanted) for name in names),
                    f"{sheet.path} has no column {wanted!r} (label_columns). It has {names}.",
                )
            return [
                column
                for column in sheet.columns
                if any(same_name(column.name, wanted) for wanted in self.label_columns)
            ]
        filled = [column for column in sheet.columns if any(column.cells)]
        require(filled, f"{sheet.path} has no labels beside the image names.")
        binary = [column for column in filled if _is_mostly_binary(column)]
        named = [column for column in filled if _is_label(column)]
        if len(filled) == 1:
            return filled
        if len(binary) > 1 and all(column in binary for column in named):
            require(
                not named,
                f"{sheet.path}: is {[column.name for column in named]} the label, or one concept "
                f"among {[column.name for column in binary]}? Set label_columns.",
            )
            return binary
        require(
            len(named) == 1,
            f"{sheet.path}: any of the columns {[column.name for column in named or filled]} could "
            "hold the labels. Call just one of them 'label', write concepts as 0 and 1, or set "
            "label_columns.",
        )
        return named


def _alike(concepts: list[str]) -> list[str]:
    keys = [re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", c).casefold()) for c in concepts]
    counts = Counter(keys)
    return [repr(c) for c, key in zip(concepts, keys, strict=True) if key and counts[key] > 1]


def _is_label(column: Column) -> bool:
    return bool(_LABEL_HEADER.fullmatch(column.name))


def _is_mark(cell: str) -> bool:
    return bool(_YES.fullmatch(cell) or _NO.fullmatch(cell))


def _is_binary(column: Column) -> bool:
    return all(map(_is_mark, set(column.cells) - {""}))


def _is_mostly_binary(column: Column) -> bool:
    """A slip in a 0/1 column must be reported, not make the column vanish as an extra one."""
    counts = Counter(filter(None, column.cells))
    return 2 * sum(n for cell, n in counts.items() if _is_mark(cell)) > counts.total()


def _from_marks(sheet: Sheet, columns: list[Column]) -> Present:
    for name, count in Counter(column.name for column in columns).items():
        require(count == 1, f"{sheet.path} has {count} columns called {name!r}. Rename them.")
    rows: list[set[str]] = [set() for _ in sheet.images]
    for column in columns:
        values = set(column.cells)
        yes = set(filter(_YES.fullmatch, values))
        # An empty cell means "no" only in a column that has no other way to say so.
        no = set(filter(_NO.fullmatch, values)) or {""}
        for row, cell in enumerate(column.cells):
            if cell in yes:
                rows[row].add(column.name)
            elif cell not in no:
                raise InputError(
                    f"{sheet.where(row)}: the column {column.name!r} holds {cell!r}. Write 0 or 1; "
                    "if the column is no concept, remove it or set label_columns."
                )
    present: Present = {}
    for row, (image, labels) in enumerate(zip(sheet.images, rows, strict=True)):
        if present.setdefault(image, labels) != labels:
            raise InputError(
                f"{sheet.where(row)}: {image} has other values on line "
                f"{sheet.lines[sheet.images.index(image)]}. Keep one of the rows."
            )
    return present


def _from_names(sheet: Sheet, column: Column, separator: str | None) -> Present:
    present: Present = defaultdict(set)
    for image, labels in zip(sheet.images, labels_in(sheet, column, separator), strict=True):
        present[image] |= labels
    return present
