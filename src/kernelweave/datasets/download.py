"""Archives, the user's or downloaded, -> a folder that a reader can read."""

from pathlib import Path

import pooch

from kernelweave.datasets.archives import DAMAGE, extract
from kernelweave.datasets.listing import entries
from kernelweave.datasets.source import Archive, Source
from kernelweave.errors import InputError, require
from kernelweave.files import whole

TIMEOUT_SECONDS = 30  # of silence from the server, not for the whole file
_BLOCK_BYTES = 1 << 18


def unpack(source: Source, data_dir: Path, cache_dir: Path, target: Path) -> None:
    """Create `target`, whole or not at all. `data_dir` is only read."""
    require(source.archives, source.missing_message(data_dir))
    files = [_obtain(source, archive, data_dir, cache_dir) for archive in source.archives]
    with whole(target) as draft:
        tree = draft.with_name(f"{draft.name}-unpacked")
        for archive, file in zip(source.archives, files, strict=True):
            try:
                extract(file, tree / archive.into)
            except DAMAGE as error:
                if file == archive.cached(cache_dir):
                    file.unlink()
                    fix = "The download was discarded: run again."
                else:
                    fix = "Replace or remove it."
                raise InputError(
                    f"Cannot unpack {file}: {error}. {fix}\n{source.missing_message(data_dir)}"
                ) from error
        _data_folder(source, tree).rename(draft)


def _obtain(source: Source, archive: Archive, data_dir: Path, cache_dir: Path) -> Path:
    cached = archive.cached(cache_dir)
    file = source.local_archive(archive, data_dir, cache_dir)
    if file and file != cached:
        # An inner archive has another name, and the checksum is not its own.
        require(
            file.name != archive.name or _is_intact(file, archive),
            f"{file} does not have the checksum {archive.checksum}. Replace or remove it; or, "
            "if the file is right, correct the checksum in the config.",
        )
        return file
    if file and _is_intact(file, archive):
        return file
    cached.unlink(missing_ok=True)
    downloader = pooch.HTTPDownloader(
        progressbar=True, chunk_size=_BLOCK_BYTES, timeout=TIMEOUT_SECONDS
    )
    with whole(cached) as draft:
        try:
            downloader(archive.url, draft, None)
        except OSError as error:  # which the errors of requests are too
            raise InputError(
                f"Cannot download {archive.url}: {error}\n{source.missing_message(data_dir)}"
            ) from error
        require(
            _is_intact(draft, archive),
            f"The download of {archive.url} does not have the checksum {archive.checksum} and was "
            "discarded. Run again; or, if the file has changed, correct the checksum in the "
            f"config.\n{source.missing_message(data_dir)}",
        )
    return cached


def _is_intact(file: Path, archive: Archive) -> bool:
    if archive.checksum is None:
        return True
    algorithm, _, digest = archive.checksum.partition(":")
    return pooch.file_hash(str(file), algorithm) == digest.lower()


def _data_folder(source: Source, tree: Path) -> Path:
    """The folder named like the source's, or else the tree without the folders that wrap it."""
    if any(archive.into for archive in source.archives):
        return tree
    while True:
        content = entries(tree)
        folders = [entry.name for entry in content if entry.is_dir()]
        if Path(source.folder).name in folders:
            return tree / Path(source.folder).name
        if len(content) != 1 or not folders:
            return tree
        tree /= folders[0]
