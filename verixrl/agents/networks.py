"""An agent that maps a batch of inputs to actions or scores: ONNX, PyTorch, a checkpoint."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from verixrl.agents.adapter import BaseAdapter, RawAnswers, Setting, Situations
from verixrl.agents.answers import Array, Reader, Scores, near_ties
from verixrl.agents.inputs import Encoding
from verixrl.core.arrays import Mask
from verixrl.core.errors import InputError

_BATCH_SITUATIONS = 4096
_BATCH_INPUTS = 2**22


@dataclass(frozen=True, kw_only=True)
class Network:
    forward: Callable[[Any], Array]
    alone: Callable[[Any], Array] | None = None
    """`forward` for one input, to the last bit as in the agent's own episodes, if that differs."""
    scores: Scores = Scores.UNSTATED
    code: object = None
    """The user's own object, if `forward` runs one."""
    reseed: Callable[[np.random.Generator], None] | None = None
    """If it draws inside itself."""
    is_table: bool = False
    reads_masks: bool = False
    log_std: Array | None = None
    """If its actions are continuous: it answers their mean, and this is their log deviation."""
    is_squashed: bool = False
    """Whether a continuous action comes from a tanh, and so stands for a share of its range."""


class NetworkAdapter(BaseAdapter):
    def __init__(self, network: Network, encoding: Encoding, setting: Setting) -> None:
        super().__init__(setting, network.code)
        self.network, self.encoding = network, encoding
        self.reader = Reader(setting.name, setting.actions, network.scores, sampled=setting.sampled)
        if setting.sampled and not setting.actions and network.log_std is None:
            raise InputError.at(self.name, None, "it has no action distribution to sample.")

    @property
    def draws(self) -> bool:
        return self.network.reseed is not None or super().draws

    @property
    def kind(self) -> str:
        if self.setting.actions:
            return described(self.reader.kind, self.encoding, self.network.reads_masks)
        fitting = "rescaled from [-1, 1]" if self.network.is_squashed else "clipped"
        return described(f"actions, {fitting} to their range", self.encoding, False)

    def answer(self, asked: Situations, rng: np.random.Generator) -> RawAnswers:
        network, setting = self.network, self.setting
        if network.reseed:
            network.reseed(rng)
        answers = self._forward(asked.observations)
        if not setting.actions:
            return self._actions(answers, rng), asked.memories
        offered = required(asked, setting) if network.reads_masks else setting.offered(asked.masks)
        takes_largest = answers.shape[1:] == (len(setting.actions),) and not setting.sampled
        if takes_largest and not network.is_table and (len(asked) > 1 or network.alone):
            for place in near_ties(answers, offered).tolist():
                one = self.encoding.encode(asked.only(place).observations)
                answers[place] = (network.alone or network.forward)(one)[0]
        return self.reader.weights(answers, offered, setting.first_action), asked.memories

    def estimates(self, observations: Any) -> Array | None:
        has_values = self.reader.scores is Scores.Q_VALUES and not self.setting.sampled
        return self._forward(observations) if has_values else None

    def _forward(self, observations: Any) -> Array:
        encode, forward = self.encoding.encode, self.network.forward
        parts = batches(len(observations), self.encoding)
        return np.concatenate([forward(encode(observations[part])) for part in parts])

    def _actions(self, answers: Array, rng: np.random.Generator) -> Array:
        space, network = self.setting.action_space, self.network
        if space.shape is None or answers[0].size != math.prod(space.shape):
            cause = f"it gives {answers[0].size} numbers, and the actions are {space}."
            raise InputError.at(self.name, None, cause)
        if self.setting.sampled and network.log_std is not None:
            answers = rng.normal(answers, np.exp(network.log_std))
        actions = answers.reshape(-1, *space.shape)
        if hasattr(space, "low"):
            if network.is_squashed and space.is_bounded():
                actions = space.low + 0.5 * (actions + 1) * (space.high - space.low)
            actions = np.clip(actions, space.low, space.high)
        return actions.astype(space.dtype)


def batches(count: int, encoding: Encoding) -> list[slice]:
    inputs = (encoding.gives.parts or {"": encoding.gives}).values()
    width = sum(math.prod(each.shape or ()) for each in inputs)
    size = max(1, min(_BATCH_SITUATIONS, _BATCH_INPUTS // width))
    return [slice(first, first + size) for first in range(0, count, size)]


def described(kind: str, encoding: Encoding, reads_masks: bool) -> str:
    shown = f", given {encoding.wording}" if encoding.wording else ""
    return kind + shown + ", with action masks" * reads_masks


def required(asked: Situations, setting: Setting) -> Mask:
    """The masks for an agent that was trained with them."""
    if asked.masks is None:
        raise InputError.at(
            setting.name,
            None,
            "it takes action masks, and the environment has neither action_masks() nor "
            "info['action_mask']. Add the wrapper that it was trained with, as `wrapper`.",
        )
    return asked.masks
