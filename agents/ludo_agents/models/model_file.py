"""Model files: safetensors with a JSON description, so that loading never runs code.

The description holds the format version, the kind (`value`, `policy` or `checkpoint`), the rules,
the version of the features, and a SHA-256 that shows damage. Of a user's own network or observation
it holds only the name.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ludo_env.errors import LudoError, brief, located
from ludo_env.files.reading import parse_json
from ludo_env.files.storage import PathLike, write_atomically
from ludo_env.files.validation import check_version, convert
from ludo_env.rules import Rules, stored_form

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 2**30

_DESCRIPTION = "ludo"


@dataclass(frozen=True, eq=False)
class Model:
    kind: str  # "value", "policy" or "checkpoint".
    rules: Rules  # What it was trained for.
    feature_version: int  # Of the inputs that it was trained on.
    tensors: Mapping[str, np.ndarray]
    details: Mapping[str, Any] = field(default_factory=dict)  # JSON, for the kind's own use.

    def save(self, path: PathLike) -> None:
        tensors = {name: np.array(tensor, order="C") for name, tensor in self.tensors.items()}
        description = {
            "version": FORMAT_VERSION,
            "kind": self.kind,
            "rules": stored_form(self.rules),
            "feature_version": self.feature_version,
            "details": self.details,
        }
        text = json.dumps(description)
        metadata = {_DESCRIPTION: text, "sha256": _checksum(text, tensors)}
        write_atomically(path, safetensors.numpy.save(tensors, metadata))

    @classmethod
    def load(cls, path: PathLike) -> "Model":
        with located(path):
            metadata, tensors = _read(Path(path))
            if _DESCRIPTION not in metadata:
                raise LudoError("not a Ludo model: it has no description")
            description = parse_json(metadata[_DESCRIPTION])
            check_version(description, FORMAT_VERSION, required=True)
            if metadata.get("sha256") != _checksum(metadata[_DESCRIPTION], tensors):
                raise LudoError("the model is damaged: its checksum does not match")
            return cls(
                convert("kind", description.get("kind"), str),
                convert("rules", description.get("rules"), Rules),
                convert("feature_version", description.get("feature_version"), int),
                tensors,
                convert("details", description.get("details"), dict),
            )

    def require_features(self, supported: int) -> None:
        if self.feature_version != supported:
            raise LudoError(
                f"the model has feature version {self.feature_version}, but this ludo-env "
                f"computes version {supported}: upgrade ludo-env"
            )

    def tensor(self, name: str, *shape: int | None) -> np.ndarray:
        """A finite float32 tensor of this shape, where None matches any size."""
        if name not in self.tensors:
            raise LudoError(f"the model lacks the tensor {brief(name)}")
        found = self.tensors[name]
        if found.ndim != len(shape) or any(
            want not in (None, size) for want, size in zip(shape, found.shape, strict=True)
        ):
            raise LudoError(f"the model's {name} has the shape {found.shape}, not {shape}")
        if not found.size:
            raise LudoError(f"the model's {name} is empty")
        if not np.isfinite(found).all():
            raise LudoError(f"the model's {name} holds numbers that are not finite")
        return np.array(found, dtype=np.float32, order="C")


def _read(path: Path) -> tuple[dict[str, str], dict[str, np.ndarray]]:
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise LudoError(f"larger than the limit of {MAX_MODEL_BYTES // 2**30} GiB")
        with safetensors.safe_open(path, framework="numpy") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return file.metadata() or {}, tensors
    except OSError as error:
        raise LudoError(f"cannot read it: {error.strerror or error}") from error
    except (safetensors.SafetensorError, TypeError) as error:
        raise LudoError(f"damaged, or not a safetensors model ({error})") from error


def _checksum(description: str, tensors: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tensor.shape}{tensor.dtype}".encode() + tensor.tobytes())
    return digest.hexdigest()
