"""A job's arguments as JSON, so that Snakemake sees every change to them."""

import pkgutil
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any


def encode(value: Any) -> Any:
    """Settings objects keep their class. A path object is relative to the work folder."""
    if hasattr(value, "__fspath__"):
        return {"path": value.__fspath__()}
    if is_dataclass(value):
        name = f"{type(value).__module__}:{type(value).__qualname__}"
        settings = {field.name: encode(getattr(value, field.name)) for field in fields(value)}
        return {"class": name, "settings": settings}
    if isinstance(value, dict):
        return {"mapping": {key: encode(item) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    return value


def decode(value: Any, work: Path) -> Any:
    match value:
        case {"path": path}:
            return work / path
        case {"class": name, "settings": settings}:
            return pkgutil.resolve_name(name)(**decode({"mapping": settings}, work))
        case {"mapping": items}:
            return {key: decode(item, work) for key, item in items.items()}
        case list():
            return tuple(decode(item, work) for item in value)
    return value
