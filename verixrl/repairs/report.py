"""The report of `why`, `repair` and `compare`."""

from collections.abc import Callable

from matplotlib.axes import Axes

from verixrl.core.mdp import Mdp
from verixrl.repairs.figure import figure
from verixrl.repairs.text import Account, kind_of
from verixrl.views.figures.sheet import svg_address
from verixrl.views.report.page import Page
from verixrl.views.report.state_table import MAX_ROWS
from verixrl.views.scenes.scene import Scene


def page(
    account: Account, model: Mdp | None, scene: Scene | None, chart: Callable[[Axes], None]
) -> Page:
    return Page(
        package=__package__,
        template="account.html",
        name=model.name if model else "Agents compared",
        model=model,
        scene=scene,
        content={
            "command": account.command,
            "account": account,
            "kind": kind_of(account.figures),
            "max_rows": MAX_ROWS,
            "chart": svg_address(figure(None, None, chart)),
        },
    )
