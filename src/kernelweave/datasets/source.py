"""Where a dataset's files are, or can be had. Nothing here writes or uses the network."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from kernelweave.datasets.archives import ARCHIVE_SUFFIXES, is_archive
from kernelweave.datasets.listing import is_image, walk
from kernelweave.errors import require


@dataclass(frozen=True)
class Archive:
    """A zip or tar file, unpacked into the subfolder `into` of the dataset."""

    url: str
    checksum: str | None
    megabytes: float
    into: str = ""

    def __post_init__(self) -> None:
        require(
            urlsplit(self.url).scheme in ("http", "https") and self.name not in ("", ".."),
            f"url must be the http or https address of a file, not {self.url!r}",
        )
        require(
            self.checksum is None
            or re.fullmatch(r"(md5|sha1|sha256|sha512):[0-9a-fA-F]+", self.checksum),
            f"checksum must be null or like 'sha256:<hex>' or 'md5:<hex>', not {self.checksum!r}",
        )
        require(self.megabytes >= 0, f"megabytes must not be negative, not {self.megabytes}")
        into = PurePosixPath(self.into)
        require(
            not into.is_absolute() and ".." not in into.parts,
            f"into must be a folder inside the dataset, not {self.into!r}",
        )

    @property
    def name(self) -> str:
        return PurePosixPath(unquote(urlsplit(self.url).path)).name

    def cached(self, cache_dir: Path) -> Path:
        """The place of its download. Two addresses never share one, whatever their files' names."""
        return cache_dir / f"{hashlib.sha256(self.url.encode()).hexdigest()[:8]}-{self.name}"


@dataclass(frozen=True)
class Source:
    """`folder` is what the reader reads: relative to data_dir, or absolute."""

    folder: str
    archives: tuple[Archive, ...] = ()
    origin: str = ""

    def find(self, data_dir: Path) -> Path | None:
        """The unpacked data: in `folder`, or where unpacking an archive by hand leaves it."""
        folder = data_dir / self.folder
        if not self.archives:
            # The images of a label table may be elsewhere, so any file counts.
            found = folder.is_dir() and not all(map(is_archive, walk(folder)))
            return folder if found else None
        for place in (folder, *(above / folder.name for above in self._places(data_dir))):
            if place.is_dir() and any(map(is_image, walk(place))):
                # Some tools unpack x.tar.gz, which holds x/, into x/x/.
                doubled = place / folder.name
                only_child = doubled.is_dir() and all(
                    is_archive(name) or name.startswith(f"{folder.name}/") for name in walk(place)
                )
                return doubled if only_child else place
        return None

    def local_archive(self, archive: Archive, data_dir: Path, cache_dir: Path) -> Path | None:
        """The user's copy of an archive, or of the inner one named after `folder`, or our own."""
        folder = data_dir / self.folder
        names = [archive.name]
        if len(self.archives) == 1:
            names += [folder.name + suffix for suffix in ARCHIVE_SUFFIXES]
        places = [folder, *self._places(data_dir)]
        files = [place / name for name in names for place in places]
        return next(filter(Path.is_file, [*files, archive.cached(cache_dir)]), None)

    def missing_message(self, data_dir: Path) -> str:
        folder = (data_dir / self.folder).absolute()
        lines = [f"There is no data in {folder}.", self.origin.strip()]
        if self.archives:
            lines.append(f"To do without a download, put these in {data_dir.absolute()}:")
            lines += [f"  {a.name} ({a.megabytes:g} MB), from {a.url}" for a in self.archives]
        lines.append(
            f"{'Or put' if self.archives else 'Put'} the unpacked files in {folder}. "
            "If they are elsewhere, pass --config data_dir=DIR."
        )
        return "\n".join(filter(None, lines))

    def _places(self, data_dir: Path) -> list[Path]:
        """The folders in which a user would drop an archive, and those that unpacking it adds."""
        bases = dict.fromkeys([(data_dir / self.folder).parent, data_dir])
        stems = [archive.name.partition(".")[0] for archive in self.archives]
        wrappers = ["", *stems, *(f"{stem}/{stem}" for stem in stems)]
        return [base / wrapper for base in bases for wrapper in wrappers]
