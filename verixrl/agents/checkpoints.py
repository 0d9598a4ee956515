"""Stable-Baselines3 checkpoints, read as weights only and run in NumPy.

Stable-Baselines3's own `load` unpickles whatever the file holds. Here the settings come from
their plain-text copies, and the weights from a pickle that may name only tensors and their
dictionary. That also spares importing PyTorch, which takes longer than most verifications.
"""

import base64
import importlib.util
import io
import json
import math
import pickle
import pickletools
import re
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from verixrl.agents.adapter import Setting
from verixrl.agents.answers import Array, Scores
from verixrl.agents.inputs import Input, fitted
from verixrl.agents.networks import Network, NetworkAdapter
from verixrl.agents.predictors import NORMALISED, is_normalised
from verixrl.core.errors import InputError
from verixrl.formats.files import MAX_FILE_BYTES, read_bytes

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "ReLU": lambda x: np.maximum(x, 0),
    "Tanh": np.tanh,
    "ELU": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "LeakyReLU": lambda x: np.maximum(x, x / 100),
    "Sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "SiLU": lambda x: x * (1 + np.tanh(x / 2)) / 2,
}
_MASKABLE = "sb3_contrib.common.maskable.policies"
_ACTOR = (
    Scores.LOGITS,
    "Tanh",
    r"mlp_extractor\.(shared|policy)_net\.\d+|action_net",
    r"mlp_extractor\.value_net\.\d+|value_net",
)
# The policy's module: what its scores are, its default activation, the layers that act, the rest.
_FAMILIES = {
    "stable_baselines3.dqn.policies": (
        Scores.Q_VALUES,
        "ReLU",
        r"q_net\.q_net\.\d+",
        r"q_net_target\.q_net\.\d+",
    ),
    "stable_baselines3.common.policies": _ACTOR,
    _MASKABLE: _ACTOR,
}
_OTHERWISE = (
    "Loading it in full could run code from it. If you trust it, load it in a file of your own, "
    "and pass `policy` py:FILE.py:NAME."
)


def checkpoint_adapter(path: Path, setting: Setting) -> NetworkAdapter:
    """The `MlpPolicy` of a DQN, PPO, A2C or MaskablePPO."""
    data = read_bytes(path)
    try:
        archive = _archive(data)
        settings = json.loads(archive.read("data"))
        network, takes = _network(settings, _weights(archive.read("policy.pth")))
    except InputError as error:
        raise InputError.at(path, None, str(error)) from None
    except Exception:  # A damaged archive or pickle can raise nearly anything.
        raise InputError.at(
            path, None, "this is not a whole Stable-Baselines3 checkpoint. Save it with model.save."
        ) from None
    if bool(setting.actions) != (network.log_std is None):
        kind = "continuous" if setting.actions else "discrete"
        raise InputError.at(path, None, f"its actions are {kind}, and here they are not.")
    return NetworkAdapter(network, fitted(takes, setting), setting)


def _network(settings: dict[str, Any], weights: dict[str, Array]) -> tuple[Network, Input]:
    home = settings["policy_class"].get("__module__")
    options, space = settings["policy_kwargs"], settings["observation_space"]
    log_std, actions = weights.pop("log_std", None), _class_name(settings["action_space"][":type:"])
    if home not in _FAMILIES or actions != ("Discrete" if log_std is None else "Box"):
        kinds = "DQN, PPO, A2C and MaskablePPO with Discrete or Box actions"
        raise InputError(f"only {kinds} are read. {_OTHERWISE}")
    if settings.get("use_sde"):
        raise InputError(f"state-dependent exploration is not read. {_OTHERWISE}")
    scores, default, acting, others = _FAMILIES[home]
    modules = list(dict.fromkeys(key.rpartition(".")[0] for key in weights))
    kind = _class_name(space[":type:"])
    flattening = "stable_baselines3.common.torch_layers.FlattenExtractor"
    if (
        kind not in ("Discrete", "MultiDiscrete", "Box")
        or flattening not in options.get("features_extractor_class", flattening)
        or not all(re.fullmatch(f"{acting}|{others}", module) for module in modules)
    ):
        raise InputError(f"only a plain MlpPolicy is read. {_OTHERWISE}")
    stated = options.get("activation_fn", f"<class 'torch.nn.{default}'>")
    activation = _class_name(stated)
    if not stated.startswith("<class 'torch.nn.") or activation not in _ACTIVATIONS:
        raise InputError(f"its activation, {activation[:60]}, is not read. {_OTHERWISE}")
    layers = [
        (weights[f"{module}.weight"], weights[f"{module}.bias"])
        for module in modules
        if re.fullmatch(acting, module)
    ]
    (first, first_bias), *later = layers
    takes = _input(space, kind, first.shape[1])
    if kind == "Box" and (original := settings.get("_last_original_obs")):
        seen = map(_saved_array, (settings["_last_obs"], original))
        if scores is Scores.LOGITS or is_normalised(next(seen), next(seen), takes):
            raise InputError(NORMALISED)
    is_image = space["dtype"] == "uint8" and len(takes.shape or ()) == 3
    is_image &= takes.bounds is not None and [np.max(takes.bounds[0]), np.min(takes.bounds[1])] == [
        0,
        255,
    ]
    scale = 255 if is_image and options.get("normalize_images", True) else 1

    def features(observations: Array) -> Array:
        flat = observations.reshape(len(observations), -1)
        if takes.sizes is None:
            return np.asarray(flat.astype(first.dtype) / scale)
        one_hot = np.zeros((len(flat), first.shape[1]), first.dtype)
        np.put_along_axis(one_hot, flat + np.cumsum(takes.sizes) - takes.sizes, 1, axis=1)
        return one_hot

    def forward(observations: Array) -> Array:
        if takes.sizes is None:
            values = features(observations) @ first.T + first_bias
        else:  # Multiplying by one-hot vectors only picks rows.
            picked = observations.reshape(len(observations), -1) + np.cumsum(takes.sizes)
            values = first.T[picked - takes.sizes].sum(axis=1) + first_bias
        for matrix, bias in later:
            values = _ACTIVATIONS[activation](values) @ matrix.T + bias
        return np.asarray(values)

    def in_torch(observations: Array) -> Array:
        import torch

        values = torch.tensor(features(observations))
        for depth, layer in enumerate(layers):
            values = getattr(torch.nn, activation)()(values) if depth else values
            values = torch.nn.functional.linear(values, *map(torch.tensor, layer))
        if scores is Scores.LOGITS:  # Its mode is that of the probabilities, which tie sooner.
            values = torch.distributions.Categorical(logits=values).probs
        return np.asarray(values)

    if takes.sizes is not None and sum(takes.sizes) != first.shape[1]:
        raise InputError(f"its first layer does not fit its observations. {_OTHERWISE}")
    forward(np.zeros((1, *(takes.shape or ())), int))  # Layers that do not fit together fail here.
    network = Network(
        forward=forward,
        alone=in_torch if importlib.util.find_spec("torch") else None,
        scores=scores,
        reads_masks=home == _MASKABLE,
        log_std=log_std,
    )
    return network, takes


def _input(space: dict[str, Any], kind: str, width: int) -> Input:
    shape = tuple(map(int, space["_shape"]))
    if kind != "Box":
        sizes = np.array(re.findall(r"\d+", str(space.get("nvec", width))), int).reshape(shape)
        return Input.counting(0 * sizes, sizes)
    texts = (re.findall(r"-?(?:inf|\d[\d.]*(?:e[-+]\d+)?)", space[key]) for key in ("low", "high"))
    low, high = (np.array(each, float) for each in texts)
    if len(low) == len(high) == math.prod(shape):
        return Input(shape, bounds=(low, high))
    # NumPy abbreviates the text of a long array.
    is_uniform = np.ptp(low) == np.ptp(high) == 0 if np.isfinite([*low, *high]).all() else False
    return Input(shape, bounds=(low[0], high[0]) if is_uniform else None)


def _saved_array(entry: dict[str, str]) -> Array:
    """The numbers in a pickled array, which is only disassembled."""
    parts = [part for _, part, _ in pickletools.genops(base64.b64decode(entry[":serialized:"]))]
    dtype = next(x for x in parts if isinstance(x, str) and re.fullmatch(r"[fiub]\d", x))
    return np.frombuffer(
        max((x for x in parts if isinstance(x, bytes | bytearray)), key=len), dtype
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
