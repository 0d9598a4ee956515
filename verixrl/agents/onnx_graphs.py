"""An ONNX graph. Its inputs are the observation, and its first output is the answer."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from verixrl.agents.adapter import Setting
from verixrl.agents.answers import Array, Scores
from verixrl.agents.inputs import Input, fitted
from verixrl.agents.networks import Network, NetworkAdapter
from verixrl.core.errors import InputError

_TYPES = {"float": "float32", "double": "float64"}
_DRAWING = ("Random", "Multinomial", "Bernoulli")
_KEEPING_VALUES = ("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Cast")


def onnx_adapter(path: Path, setting: Setting) -> NetworkAdapter:
    graph = _Graph(path)
    inputs, output = graph.session.get_inputs(), graph.session.get_outputs()[0].name
    keys = set(getattr(setting.seen, "keys", tuple)())
    by_key = {each.name for each in inputs} <= keys
    if (
        not inputs
        or not (len(inputs) == 1 or by_key)
        or not all(isinstance(size, int) for each in inputs for size in each.shape[1:])
    ):
        raise InputError.at(
            path,
            None,
            "expected one input, the observation, or one for each of its keys, with a fixed size "
            "after the batch's. Run any other graph in your own code, as `policy` py:FILE.py:NAME.",
        )
    parts = {each.name: Input(tuple(each.shape[1:])) for each in inputs}
    network = Network(
        forward=lambda batch: graph.forward(batch if by_key else {inputs[0].name: batch}),
        scores=Scores.LOGITS if "logit" in output.lower() else Scores.UNSTATED,
        reseed=graph.reseed if graph.drawing else None,
        is_squashed=graph.maker_of(output) == "Tanh",
    )
    takes = Input(None, parts=parts) if by_key else parts[inputs[0].name]
    return NetworkAdapter(network, fitted(takes, setting), setting)


class _Graph:
    def __init__(self, path: Path) -> None:
        try:
            import onnx
            import onnxruntime
        except ImportError:
            raise InputError("ONNX agents need: pip install onnx onnxruntime") from None
        self.path, self._runtime = path, onnxruntime
        self.session = self._opened()
        self._model = model = onnx.load(path, load_external_data=False)
        self.drawing = [
            node
            for body in (model.graph, *model.functions)
            for node in _nodes(body)
            if node.op_type.startswith(_DRAWING)
        ]
        self._rng: np.random.Generator | None = None

    def maker_of(self, value: str) -> str:
        """The last operator that changed the value."""
        makers = {name: node for node in self._model.graph.node for name in node.output}
        while value in makers and makers[value].op_type in _KEEPING_VALUES:
            value = makers[value].input[0]
        return makers[value].op_type if value in makers else ""

    def reseed(self, rng: np.random.Generator) -> None:
        """A session takes its seed when it is made. A graph's own seeds would only start again."""
        has_seeds = any(each.name == "seed" for node in self.drawing for each in node.attribute)
        if rng is not self._rng and not has_seeds:
            self._runtime.set_seed(int(rng.integers(2**31)))
            self._rng, self.session = rng, self._opened()

    def forward(self, feed: dict[str, Array]) -> Array:
        count, size = len(next(iter(feed.values()))), (self.session.get_inputs()[0].shape or [1])[0]
        if not (isinstance(size, int) and size > 0):
            return self._run(feed)
        padded = np.resize(np.arange(count), (math.ceil(count / size), size))
        answers = [self._run({key: feed[key][rows] for key in feed}) for rows in padded]
        return np.concatenate(answers)[:count]

    def _run(self, feed: dict[str, Array]) -> Array:
        try:
            typed = {}
            for each in self.session.get_inputs():
                element = each.type.removeprefix("tensor(").removesuffix(")")
                typed[each.name] = feed[each.name].astype(_TYPES.get(element, element))
            return np.atleast_1d(self.session.run([self.session.get_outputs()[0].name], typed)[0])
        except Exception as error:
            raise self._failure(error) from None

    def _opened(self) -> Any:
        options = self._runtime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        try:
            return self._runtime.InferenceSession(self.path, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no other base.
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> InputError:
        cause = f"ONNX Runtime cannot run it: {str(error)[-200:].strip()}"
        return InputError.at(self.path, None, cause)


def _nodes(body: Any) -> Iterator[Any]:
    for node in body.node:
        yield node
        for attribute in node.attribute:
            yield from _nodes(attribute.g)
