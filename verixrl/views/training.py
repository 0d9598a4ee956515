"""A training run, for the terminal and as JSON."""

from rich.console import RenderableType
from rich.text import Text

from verixrl.agents.training import Training
from verixrl.core.rationals import written
from verixrl.formats.documents import document, number
from verixrl.views.numbers import counted, percent
from verixrl.views.tables import paragraphs, table


def training_headline(run: Training) -> str:
    kind = f"softmax (temperature {written(run.temperature)})" if run.temperature else "greedy"
    noise = f" with noise {written(run.noise)}" if run.noise else ""
    task = f" for {run.formula}" if run.formula else ""
    headline = f"{run.model.name}: learned a {kind} agent{noise}{task}."
    if run.satisfaction is not None:
        return f"{headline} It fulfils the formula with probability {percent(run.satisfaction)}."
    if run.optimal_value.lower > 0 and run.value.lower >= 0:
        kept = (run.value / run.optimal_value).clamped(0, 1)
        return f"{headline} It gets {percent(kept)} of the best value."
    return headline


def training_view(run: Training) -> RenderableType:
    rows = [
        ("the agent's", run.value.text(), "proven"),
        ("the best possible", run.optimal_value.text(), "proven"),
        ("the best, as learned", f"{run.estimate:.6g}", "estimate"),
    ]
    notes = [
        f"{counted(run.samples, 'sample')} in {counted(run.sweeps, 'sweep')}, seed {run.seed}."
    ]
    if run.needs_memory:
        notes.append("The formula needs memory, so the agent is a policy of the product model.")
    notes += [f"Wrote {path}" for path in run.files]
    return paragraphs(
        [
            Text(training_headline(run)),
            table([f"value at gamma {written(run.model.gamma)}", ">", ""], rows),
            Text("\n".join(notes)),
            *([Text(str(run.caveat))] if run.caveat else []),
        ]
    )


def training_json(run: Training) -> str:
    return document(
        "train",
        {
            "model": run.model.name,
            "formula": run.formula,
            "needs_memory": run.needs_memory,
            "seed": run.seed,
            "sweeps": run.sweeps,
            "samples": run.samples,
            "temperature": written(run.temperature),
            "noise": written(run.noise),
            "value": number(run.value),
            "optimal_value": number(run.optimal_value),
            "estimate": run.estimate,
            "satisfaction": run.satisfaction and number(run.satisfaction),
            "files": [str(path) for path in run.files],
            **({"estimated": run.caveat.content()} if run.caveat else {}),
        },
    )
