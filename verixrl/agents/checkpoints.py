"""Stable-Baselines3 checkpoints, read as weights only and run in NumPy.

Stable-Baselines3's own `load` unpickles whatever the file holds. Here the settings come from
their plain-text copies, and the weights from a pickle that may name only tensors and their
dictionary. That also spares importing PyTorch, which takes longer than most verifications.
"""

import io
import json
import pickle
import re
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verixrl.agents.answers import Scores
from verixrl.agents.networks import NORMALISED, Network
from verixrl.core.errors import InputError
from verixrl.formats.files import MAX_FILE_BYTES, read_bytes

Array = NDArray[Any]

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "ReLU": lambda x: np.maximum(x, 0),
    "Tanh": np.tanh,
    "ELU": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "LeakyReLU": lambda x: np.maximum(x, x / 100),
    "Sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "SiLU": lambda x: x * (1 + np.tanh(x / 2)) / 2,
}
# The policy's module: what its scores are, its default activation, the layers that act, the rest.
_FAMILIES = {
    "stable_baselines3.dqn.policies": (
        Scores.Q_VALUES,
        "ReLU",
        r"q_net\.q_net\.\d+",
        r"q_net_target\.q_net\.\d+",
    ),
    "stable_baselines3.common.policies": (
        Scores.LOGITS,
        "Tanh",
        r"mlp_extractor\.(shared|policy)_net\.\d+|action_net",
        r"mlp_extractor\.value_net\.\d+|value_net",
    ),
}
_OTHERWISE = "Export it to ONNX, or load it yourself and pass the model in Python."


def checkpoint_network(path: Path) -> Network:
    """The `MlpPolicy` of a DQN, PPO or A2C."""
    data = read_bytes(path)
    try:
        archive = _archive(data)
        settings = json.loads(archive.read("data"))
        return _network(str(path), settings, _weights(archive.read("policy.pth")))
    except InputError as error:
        raise InputError.at(path, None, str(error)) from None
    except Exception:  # A damaged archive or pickle can raise nearly anything.
        raise InputError.at(
            path, None, "this is not a whole Stable-Baselines3 checkpoint. Save it with model.save."
        ) from None


def _network(name: str, settings: dict[str, Any], weights: dict[str, Array]) -> Network:
    family = _FAMILIES.get(settings["policy_class"].get("__module__"))
    options, space = settings["policy_kwargs"], settings["observation_space"]
    log_std, actions = weights.pop("log_std", None), _class_name(settings["action_space"][":type:"])
    if family is None or actions != ("Discrete" if log_std is None else "Box"):
        raise InputError(
            f"only DQN, PPO and A2C with Discrete or Box actions are read. {_OTHERWISE}"
        )
    if settings.get("use_sde"):
        raise InputError(f"state-dependent exploration is not supported. {_OTHERWISE}")
    scores, default, acting, others = family
    modules = list(dict.fromkeys(key.rpartition(".")[0] for key in weights))
    kind = _class_name(space[":type:"])
    extractor = options.get("features_extractor_class", "FlattenExtractor")
    if (
        kind not in ("Discrete", "MultiDiscrete", "Box")
        or _class_name(extractor) != "FlattenExtractor"
        or not all(re.fullmatch(f"{acting}|{others}", module) for module in modules)
        or (space["dtype"] == "uint8" and len(space["_shape"]) == 3)
    ):
        raise InputError(f"only a plain MlpPolicy on numbers or vectors is read. {_OTHERWISE}")
    # A DQN saves this entry with or without the wrapper, so only actors can be told.
    if kind == "Box" and scores is Scores.LOGITS and settings.get("_last_original_obs"):
        raise InputError(NORMALISED)
    stated = options.get("activation_fn", f"torch.nn.{default}")
    if "torch.nn." not in stated or _class_name(stated) not in _ACTIVATIONS:
        raise InputError(f"its activation, {_class_name(stated)}, is not supported. {_OTHERWISE}")
    activation = _ACTIVATIONS[_class_name(stated)]
    layers = [
        (np.ascontiguousarray(weights[f"{module}.weight"].T), weights[f"{module}.bias"])
        for module in modules
        if re.fullmatch(acting, module)
    ]
    (first, first_bias), *later = layers
    shape = tuple(map(int, space["_shape"]))
    sizes = tuple(map(int, re.findall(r"\d+", str(space.get("nvec", len(first))))))

    def forward(observations: Array) -> Array:
        flat = observations.reshape(len(observations), -1)
        if kind == "Box":
            values = flat.astype(first.dtype) @ first + first_bias
        else:  # Multiplying by one-hot vectors only picks rows.
            values = first[flat + np.cumsum(sizes) - sizes].sum(axis=1) + first_bias
        for matrix, bias in later:
            values = activation(values) @ matrix + bias
        return np.asarray(values)

    if kind != "Box" and sum(sizes) != len(first):
        raise InputError(f"its first layer does not fit its observations. {_OTHERWISE}")
    forward(np.zeros((1, *shape), int))  # Layers that do not fit together fail here.
    return Network(
        name=name,
        forward=forward,
        shape=shape,
        count=len(first) if kind == "Discrete" else None,
        extents=sizes if kind == "MultiDiscrete" else None,
        from_zero=kind == "MultiDiscrete",
        scores=scores,
        log_std=log_std,
    )


def _class_name(text: str) -> str:
    return text.removesuffix("'>").rpartition(".")[2]


def _archive(data: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
        raise InputError(f"it unpacks to more than the limit of {MAX_FILE_BYTES >> 20} MiB.")
    return archive


def _weights(data: bytes) -> dict[str, Array]:
    archive = _archive(data)
    folder = archive.namelist()[0].partition("/")[0]
    allowed = {
        "collections.OrderedDict": OrderedDict,
        "torch._utils._rebuild_tensor_v2": _Tensors(),
        "torch.FloatStorage": "<f4",
        "torch.DoubleStorage": "<f8",
    }

    class WeightsOnly(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if f"{module}.{name}" not in allowed:
                raise InputError(
                    f"its weights refer to {f'{module}.{name}'[:60]!r}, which is not a tensor of "
                    "floats. It was not loaded, since that could run code."
                )
            return allowed[f"{module}.{name}"]

        def persistent_load(self, saved: Any) -> Array:
            _, kind, key, *_ = saved
            if kind not in ("<f4", "<f8"):
                raise pickle.UnpicklingError
            return np.frombuffer(archive.read(f"{folder}/data/{key}"), kind)

    return dict(WeightsOnly(io.BytesIO(archive.read(f"{folder}/data.pkl"))).load())


class _Tensors:
    """Stands in for PyTorch's builder. Unlike a function, it has nothing a pickle could alter."""

    __slots__ = ()

    def __call__(
        self, storage: Array, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: Any
    ) -> Array:
        size = storage.itemsize
        # NumPy refuses a view that reaches outside its buffer.
        tensor: Array = np.ndarray(
            shape, storage.dtype, storage, offset * size, [each * size for each in strides]
        )
        if tensor.size > storage.size:
            raise pickle.UnpicklingError
        return tensor
