"""One vector an image from a pretrained network, which needs the `deep` extra."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from kernelweave.errors import InputError, require
from kernelweave.features.points import VECTORS, Points

# Safetensors and JSON hold no code, so a model from a stranger runs none.
_FILES = ("*.json", "*.safetensors")
_LOADING = threading.Lock()


@dataclass(frozen=True)
class Embedding:
    """The pooled output of a Transformers image model, on the CPU."""

    model: str = "facebook/dinov2-small"  # a folder, or else a name on Hugging Face
    revision: str = "main"
    checksum: str | None = None  # of the model's files; other files are refused
    max_side: int = 1000  # the model's own preprocessing then crops and resizes

    gives: ClassVar[str] = VECTORS
    batch: ClassVar[int] = 4

    def __post_init__(self) -> None:
        require(self.max_side >= 1, f"max_side must be at least 1, not {self.max_side}")

    def own_files(self) -> list[Path]:
        require(
            find_spec("torch") and find_spec("transformers"),
            "Embeddings need the `deep` extra: uv run --extra deep ..., or pip install '.[deep]'.",
        )
        return _model_files(Path(self.model).expanduser())

    def fetch(self) -> list[Path]:
        """The model's files, downloaded to Hugging Face's cache unless they are at hand."""
        if files := self.own_files():
            return files
        require(
            not self.model.startswith(("/", ".", "~")),
            f"The folder {self.model} is missing, or holds no model.",
        )
        from huggingface_hub import snapshot_download

        try:
            place = snapshot_download(self.model, revision=self.revision, allow_patterns=[*_FILES])
        except (OSError, ValueError) as error:
            raise InputError(
                f"The model {self.model!r} is neither a folder that holds one, nor could it be "
                f"downloaded from Hugging Face: {error}"
            ) from None
        return _model_files(Path(place))

    def at(self, folder: Path) -> Self:
        return replace(self, model=str(folder))

    def pinned(self) -> Self:
        """Tied to the files as they are now, for a model that is to be saved."""
        files = self.fetch()
        checksum = _checksum(files, self)
        if self.own_files():
            return replace(self.at(files[0].parent.absolute()), checksum=checksum)
        return replace(self, revision=files[0].parent.name, checksum=checksum)

    def describe(self, image: np.ndarray) -> Points:
        return self.describe_batch([image])

    def describe_batch(self, images: Sequence[np.ndarray]) -> Points:
        with _LOADING:
            embed = _load(self)
        return Points.of_vectors(embed(images))


def _model_files(folder: Path) -> list[Path]:
    return sorted(file for pattern in _FILES for file in folder.glob(pattern))


def _checksum(files: Sequence[Path], settings: Embedding) -> str:
    """Raises InputError if the settings hold another."""
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    require(
        settings.checksum in (None, digest.hexdigest()),
        f"The files of {settings.model} are not those trained with: the checksum differs.",
    )
    return digest.hexdigest()


@cache
def _load(settings: Embedding) -> Callable[[Sequence[np.ndarray]], np.ndarray]:
    files, name = settings.fetch(), settings.model
    require(any(f.suffix == ".safetensors" for f in files), f"{name} has no .safetensors weights.")
    if settings.checksum:
        _checksum(files, settings)
    import torch
    from transformers import AutoImageProcessor, AutoModel

    folder = files[0].parent
    try:
        # With torchvision installed, the default would resize in another way.
        prepare = AutoImageProcessor.from_pretrained(folder, backend="pil", trust_remote_code=False)
        network, loaded = AutoModel.from_pretrained(
            folder, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
    except (OSError, ValueError, ImportError) as error:
        raise InputError(f"{name} cannot be loaded as an image model: {error}") from None
    # A classifier's checkpoint has no pooler, and Transformers would fill one at random.
    untrained = [key for key in loaded["missing_keys"] if "pooler" not in key]
    require(not untrained, f"{name} lacks weights, such as {untrained[:1]}.")
    if torch.backends.mkldnn.is_available():
        _use_onednn(network, torch)
    # Models of images and text have an entry for images alone.
    run = getattr(network, "get_image_features", network)

    def embed(images: Sequence[np.ndarray]) -> np.ndarray:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # the threads go to whole batches
        try:
            pixels = prepare(list(images), input_data_format="channels_last", return_tensors="pt")
            with torch.inference_mode():
                output = run(pixel_values=pixels["pixel_values"])
        finally:
            torch.set_num_threads(threads)
        pooled = None if loaded["missing_keys"] else output.get("pooler_output")
        return (output["last_hidden_state"][:, 0] if pooled is None else pooled).flatten(1).numpy()

    return embed


def _use_onednn(network: Any, torch: Any) -> None:
    """PyTorch multiplies through MKL, which is half as fast on AMD's processors."""

    def forward(weight: Any, bias: Any, x: Any) -> Any:
        return torch.nn.functional.linear(x.to_mkldnn(), weight, bias).to_dense()

    for layer in network.modules():
        if type(layer) is torch.nn.Linear and layer.bias is not None:
            parts = (part.detach().to_mkldnn() for part in (layer.weight, layer.bias))
            layer.forward = partial(forward, *parts)
