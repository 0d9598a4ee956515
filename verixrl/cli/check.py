"""`verixrl check`."""

import inspect
from pathlib import Path
from typing import Annotated, Any

import typer

import verixrl
from verixrl.cli.common import ActionOrder, Exact, Json, Model, called, show
from verixrl.cli.outputs import Certificate, Outputs, Plot, Report
from verixrl.cli.parallel import Dask, Jobs
from verixrl.core.errors import InputError

_PROPERTY_FILES = (".props", ".pctl", ".prctl", ".csl")


def _statistical(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Runs in a simulator")


def check(
    model: Model,
    property: Annotated[
        str,
        typer.Argument(
            metavar="PROPERTY",
            help="""In PRISM's language, such as 'Pmax=? [F "goal"]', or a .props file.""",
        ),
    ],
    policy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE",
            help="Check this agent: a table, a network, or py:FILE.py:NAME. Repeat it to compare.",
        ),
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write a row for each agent.")
    ] = None,
    save_policy: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write an optimal policy as a table.")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Give up after this long.")
    ] = None,
    exact: Exact = False,
    confidence: Annotated[str, _statistical("NUMBER", "The confidence of the answer.")] = "0.99",
    runs: Annotated[
        int | None, _statistical("N", "Episodes to play. Default: 1,000, or until it is decided.")
    ] = None,
    reward_range: Annotated[
        str | None, _statistical("LOW:HIGH", "What one episode can collect in all.")
    ] = None,
    seed: Annotated[int, _statistical("N", "The same seed plays the same episodes.")] = 0,
    jobs: Jobs = None,
    dask: Dask = None,
    action_order: ActionOrder = None,
    as_json: Json = False,
    report: Report = None,
    plot: Plot = None,
    certificate: Certificate = None,
    **flags: Any,
) -> None:
    """Compute a probability or a reward of a model, or of an agent in it."""
    arguments = dict(locals())
    if csv or len(policy or ()) > 1:
        _compare(arguments)
        return
    del arguments["csv"]
    arguments["policy"] = policy[0] if policy else None
    if Path(property).suffix.lower() in _PROPERTY_FILES:
        _check_all(arguments)
        return
    outputs = Outputs(report, plot, certificate, save_policy)
    result = called(verixrl.check, arguments)
    from verixrl.formats.policy_tables import policy_csv

    outputs.save(result, policy_csv(result.optimal_policy) if save_policy else "")
    show(result, as_json, passed=result.value is not False)


def _compare(arguments: dict[str, Any]) -> None:
    is_file = Path(arguments["property"]).suffix.lower() in _PROPERTY_FILES
    if is_file or arguments["save_policy"] or not arguments["policy"]:
        raise InputError("a comparison takes one property, `policy`, and no `save_policy`.")
    outputs = Outputs(arguments["report"], arguments["plot"], table=arguments.pop("csv"))
    arguments["policies"] = arguments.pop("policy")
    result = called(verixrl.compare, arguments)
    outputs.save(result, result.to_csv())
    show(result, arguments["as_json"], passed=all(each is not False for each in result.values))


def _check_all(arguments: dict[str, Any]) -> None:
    arguments["properties"], as_json = arguments.pop("property"), arguments.pop("as_json")
    for name in sorted(arguments.keys() - inspect.signature(verixrl.check_all).parameters):
        if arguments.pop(name) != inspect.signature(check).parameters[name].default:
            raise InputError(f"`{name}` is for one property. Give that instead of a file.")
    result = called(verixrl.check_all, arguments)
    show(result, as_json, passed=result.passed)
