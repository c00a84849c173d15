import pytest


@pytest.fixture
def make(tmp_path):
    """Create files below tmp_path. Readers never decode an image, so images are left empty."""

    def create(*images, texts=()):
        for name, content in {**dict.fromkeys(images, ""), **dict(texts)}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path

    return create


@pytest.fixture
def positives():
    """A dataset as {image id: its concepts}."""

    def summarise(data):
        assert data.labels.dtype == "int8"
        assert all(path.is_file() for path in data.paths)
        assert all(p.as_posix().endswith(i) for p, i in zip(data.paths, data.ids, strict=True))
        return {
            image: {c for c, label in zip(data.concepts, row, strict=True) if label == 1}
            for image, row in zip(data.ids, data.labels, strict=True)
        }

    return summarise
