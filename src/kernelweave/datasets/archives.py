"""Zip and tar files, and those inside them, unpacked safely."""

import gzip
import lzma
import tarfile
import zipfile
import zlib
from pathlib import Path

from kernelweave.datasets.listing import walk

ARCHIVE_SUFFIXES = (".zip", ".tar.gz", ".tgz", ".tar", ".tar.bz2", ".tar.xz")
# What `extract` raises on a damaged file.
DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,  # a zip with a password, or an unknown compression
)
_MAX_NESTING = 3
_BLOCK_BYTES = 1 << 18


def is_archive(name: str) -> bool:
    return name.lower().endswith(ARCHIVE_SUFFIXES)


def extract(file: Path, folder: Path, depth: int = 1) -> None:
    """Unpack an archive and those inside it. Only plain files are made, all within `folder`."""
    if depth > _MAX_NESTING:
        raise tarfile.ReadError(f"archives are nested more than {_MAX_NESTING} deep")
    folder.mkdir(parents=True, exist_ok=True)
    if tarfile.is_tarfile(file):
        with tarfile.open(file) as tar:
            names = []
            for member in filter(tarfile.TarInfo.isfile, tar):
                tar.extract(member, folder, set_attrs=False, filter="data")
                names.append(member.name)
            # Compressed data is checked only when it is read to its end.
            while tar.fileobj.read(_BLOCK_BYTES):
                pass
    else:
        with zipfile.ZipFile(file) as zipped:
            zipped.extractall(folder)
            names = zipped.namelist()
    if inner_names := set(filter(is_archive, names)):
        for name in list(walk(folder)):
            if name in inner_names or f"./{name}" in inner_names:
                inner = folder / name
                extract(inner, inner.parent, depth + 1)
                inner.unlink()
