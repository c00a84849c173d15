"""Corel5k: photos annotated with a few words each."""

from dataclasses import dataclass
from pathlib import Path

from kernelweave.datasets.assemble import assemble, locate
from kernelweave.datasets.dataset import Dataset
from kernelweave.datasets.text import read_fields, read_text
from kernelweave.errors import require


@dataclass(frozen=True)
class Corel:
    """Training and test images pooled. The concepts are the words that occur, in list order.

    `labels/words` has a word a line. The other two files have `<image> <word number>...`,
    counting words from 1.
    """

    def read(self, folder: Path) -> Dataset:
        vocabulary = folder / "labels" / "words"
        lines = enumerate(read_text(vocabulary).split("\n"), start=1)
        words = {str(number): line.strip() for number, line in lines if line.strip()}
        rows = []
        for path in (folder / "labels" / "training_label", folder / "labels" / "test_label"):
            for line, (written, *numbers) in read_fields(path):
                where = f"{path}, line {line}"
                for number in numbers:
                    require(number in words, f"{where}: {vocabulary} has no word number {number}.")
                rows.append((where, written, {words[number] for number in numbers}))
        present, notes = locate(folder, rows)
        used = set().union(*present.values())
        return assemble(
            folder, [w for w in dict.fromkeys(words.values()) if w in used], present, notes
        )
