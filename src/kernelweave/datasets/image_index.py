"""From the name that a label file gives an image to the file on disk."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from kernelweave.datasets.listing import image_names
from kernelweave.errors import InputError, require


def plain_path(name: str) -> str:
    """One spelling for the slashes and accents that differ between operating systems."""
    name = unicodedata.normalize("NFC", name).replace("\\", "/")
    return posixpath.normpath(name) if "/" in name else name


def ends_with(path: str, tail: str) -> bool:
    return f"/{path}".endswith(f"/{tail}")


def _before_dot(name: str) -> str:
    return plain_path(name.rpartition("/")[2]).rpartition("/")[2].partition(".")[0].lower()


class ImageIndex:
    """The images below a folder, by name with or without extension or folders, in any case."""

    def __init__(self, folder: Path, only: Iterable[str] | None = None) -> None:
        """`only` lists the names that will be asked for, which saves time in a huge folder."""
        self.folder = folder
        self.names = image_names(folder)
        require(self.names, f"There is no image in {folder} or its subfolders.")
        if only is not None:
            wanted = set(map(_before_dot, only))
            self.names = [name for name in self.names if _before_dot(name) in wanted]
        self._by_path: dict[str, list[str]] = defaultdict(list)
        self._by_tail: dict[str, list[str]] = defaultdict(list)
        for name in self.names:
            path = plain_path(name).lower()
            for key in (path, path.rpartition(".")[0]):
                self._by_path[key].append(name)
                while key := key.partition("/")[2]:
                    self._by_tail[key].append(name)

    def matches(self, written: str) -> list[str]:
        """Every image that the name may mean, as paths relative to the folder."""
        path = plain_path(written)
        key = path.lower()
        found = self._by_path.get(key) or self._by_tail.get(key)
        # The name may begin with folders above ours, or from another computer.
        while not found and (key := key.partition("/")[2]):
            found = self._by_path.get(key)
        return found or []

    def find(self, written: str, where: str) -> str | None:
        """The one image of that name, if any. `where` is the file and line, for the error."""
        found = self.matches(written)
        if len(found) > 1:
            same_case = [n for n in found if ends_with(plain_path(n), plain_path(written))]
            if len(same_case) != 1:
                raise InputError(
                    f"{where}: {written!r} could be {found[0]} or {found[1]} in {self.folder}. "
                    "Write its folder and extension, or remove one of the files."
                )
            found = same_case
        return found[0] if found else None
