"""A plain `torch.nn.Module`. It declares no input, so each way to show a situation is tried."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from verixrl.agents.adapter import Setting
from verixrl.agents.answers import Array, Scores
from verixrl.agents.inputs import Encoding, encodings, only
from verixrl.agents.networks import Network, NetworkAdapter
from verixrl.core.mdp import Mdp


def module_adapter(module: Any, setting: Setting) -> NetworkAdapter:
    layers = (x for x in module.modules() if isinstance(x, torch.nn.Linear | torch.nn.Embedding))
    first = next(layers, None)
    embeds = isinstance(first, torch.nn.Embedding)
    width = getattr(first, "num_embeddings" if embeds else "in_features", None)
    weight = next(module.parameters(), torch.zeros(0))
    # CleanRL's actor-critics have no `forward`, but tell the log-probability of a given action.
    is_cleanrl = hasattr(module, "get_action_and_value") and bool(setting.actions)

    def tensor(batch: Any) -> Any:
        if isinstance(batch, Mapping):
            return {key: tensor(part) for key, part in batch.items()}
        if batch.dtype.kind not in "biuf":
            return batch
        if batch.ndim == 1 and width == 1:
            batch = batch[:, None]
        whole = batch.dtype.kind in "iu" and (embeds or batch.ndim == 1)
        return torch.as_tensor(batch).to(weight.device, torch.long if whole else weight.dtype)

    def scores(batch: Any) -> Any:
        if is_cleanrl:
            taken = torch.arange(len(setting.actions), device=weight.device)[:, None]
            each = [module.get_action_and_value(batch, x.expand(len(batch)))[1] for x in taken]
            return torch.stack(each, dim=1)
        answer = module(batch)
        answer = answer[0] if isinstance(answer, tuple | list) else answer
        return answer.probs.log() if isinstance(answer, torch.distributions.Categorical) else answer

    def forward(batch: Any) -> Array:
        training = [layer for layer in module.modules() if layer.training]
        try:
            module.eval()
            with torch.no_grad():
                return np.asarray(scores(tensor(batch)).cpu())
        finally:
            for layer in training:
                layer.training = True

    failures = []

    def runs(encoding: Encoding) -> bool:
        if embeds and encoding.gives.shape == () and encoding.gives.sizes != (width,):
            return False
        try:
            with torch.random.fork_rng(devices=[]):
                shape = forward(encoding.encode(_examples(setting.seen))).shape
        except Exception as error:  # The module's own code decides what it raises.
            failures.append(" ".join(str(error).split())[:120])
            return False
        rows = ((), (1,), (len(setting.actions),)) if setting.actions else (shape[1:],)
        return shape[:1] == (2,) and shape[1:] in rows

    known = encodings(setting.seen, width, transposing=False)
    fitting = list(filter(runs, known))
    takes = (
        f"inputs of width {width}" if fitting or not failures else f"other inputs ({failures[0]})"
    )
    network = Network(
        forward=forward, scores=Scores.LOGITS if is_cleanrl else Scores.UNSTATED, code=module
    )
    return NetworkAdapter(network, only(fitting, known, takes, setting), setting)


def _examples(seen: Any) -> Any:
    """Two situations. A Box's zeros are safer than its samples, which a table of codes may lack."""
    if isinstance(seen, Mdp):
        return np.repeat(min(seen.initial), 2)
    if hasattr(seen, "low"):
        return [np.zeros_like(seen.low).clip(seen.low, seen.high)] * 2
    if isinstance(seen, Mapping):
        return [{key: _examples(part)[0] for key, part in seen.items()}] * 2
    space = deepcopy(seen)
    space.seed(0)
    return [space.sample()] * 2
