"""Relevance judgements in TREC's format, as for ImageCLEF's WikipediaMM task."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from kernelweave.datasets.dataset import UNJUDGED, Dataset
from kernelweave.datasets.image_index import ImageIndex
from kernelweave.datasets.listing import note
from kernelweave.datasets.text import one_file, read_fields
from kernelweave.errors import InputError, require

_GRADE = re.compile(r"-?\d+")


@dataclass(frozen=True)
class Qrels:
    """The images judged for `topics` (topic id -> name); every other pair is UNJUDGED.

    `qrels` has `<topic> <ignored> <image> <grade>` a line, and is found by that word in its name
    unless it is set. A grade above 0 is relevant, and one below 0 is no judgement.
    """

    topics: dict[int | str, str] = field(default_factory=dict)
    qrels: str | None = None
    images: str = "."

    def __post_init__(self) -> None:
        names = set(self.topics.values())
        require(len(names) == len(self.topics), "topics must each have a name of their own")

    def read(self, folder: Path) -> Dataset:
        path = one_file(folder, "qrels", self.qrels, r".*qrel.*(?<!\.zip)(?<!\.gz)")
        concepts = sorted(self.topics.values())
        judgements = self._judgements(path)
        index = ImageIndex(folder / self.images, only=(row[2] for row in judgements))
        grades: dict[str, dict[str, bool]] = {}
        missing = set()
        for where, concept, written, relevant in judgements:
            if image := index.find(written, where):
                require(
                    grades.setdefault(image, {}).setdefault(concept, relevant) == relevant,
                    f"{where}: an earlier line judges {written} otherwise. Keep one of the two.",
                )
            else:
                missing.add(written)
        require(
            grades,
            f"None of the images judged in {path} is in {index.folder}. "
            f"Their files must be named by id, such as {judgements[0][2]!r}.",
        )
        ids = tuple(sorted(grades))
        return Dataset(
            ids=ids,
            paths=tuple(index.folder / name for name in ids),
            concepts=tuple(concepts),
            labels=np.array([[grades[i].get(c, UNJUDGED) for c in concepts] for i in ids], np.int8),
            exclusive=False,
            notes=note("Judged images that are missing", sorted(missing)),
        )

    def _judgements(self, path: Path) -> list[tuple[str, str, str, bool]]:
        """(file and line, topic name, image, relevant) for the chosen topics."""
        names = {str(topic): name for topic, name in self.topics.items()}
        judgements = []
        judged: dict[str, None] = {}
        for line, fields in read_fields(path):
            if len(fields) != 4 or not _GRADE.fullmatch(fields[3]):
                raise InputError(
                    f"{path}, line {line}: expected '<topic> 0 <image> <relevance>', "
                    f"not {' '.join(fields)!r}."
                )
            topic, _, image, grade = fields
            if int(grade) >= 0:
                judged[topic] = None
                if topic in names:
                    judgements.append((f"{path}, line {line}", names[topic], image, int(grade) > 0))
        require(judged, f"{path} holds no judgement.")
        known = f"{path} judges the topics {', '.join(judged)}."
        require(
            names,
            "No topics are chosen. In the config, set datasets.<name>.reader.topics to each "
            f'topic\'s id and name, as in  topics: {{"{next(iter(judged))}": My topic}}. The topic '
            f"file that comes with the data says which id is which. {known}",
        )
        for topic, name in names.items():
            require(topic in judged, f"topics: {topic} ({name}) has no judgement. {known}")
        return judgements
