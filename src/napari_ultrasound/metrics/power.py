"""Statistical power of a t-test."""

from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from ..data.metadata import with_metadata
from ..data.report import Report
from ..data.stage import Numbers, Settings, history_step

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Power(Settings):
    sd: float = Field(gt=0, title="SD", description="Within a group; for a paired design, of the differences.")
    differences: Numbers = Field(
        (0.3, 0.5, 1.0), min_length=1, max_length=20, title="Differences", description="To be detected."
    )
    n: int = Field(10, ge=2, le=10_000, title="Size of a group", description="Or the number of pairs.")
    design: Literal["two-sample", "paired"] = Field(
        "two-sample", title="Design", description="The paper's is two-sample."
    )
    alpha: float = Field(0.05, gt=0, lt=1, title="α", description="Two-tailed.")


def power(settings: Power) -> Report:
    """The power of a two-tailed t-test, and its curve over the sample size."""
    from scipy import stats

    sizes, groups = np.arange(2, max(30, 2 * settings.n) + 1), 1 if settings.design == "paired" else 2
    freedom, table = groups * (sizes - 1), pd.DataFrame({"n": sizes})
    for difference in settings.differences:
        # The square of a noncentral t is a noncentral F, which has both tails in one.
        shift = (difference / settings.sd) ** 2 * sizes / groups + 1e-12
        table[f"power_{difference:g}"] = stats.ncf.sf(stats.f.isf(settings.alpha, 1, freedom), 1, freedom, shift)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for name in table.columns[1:]:
            axes.plot(sizes, table[name], label=name.removeprefix("power_"))
        axes.axhline(0.8, color="grey", linewidth=0.8)
        axes.set(xlabel="Pairs" if groups == 1 else "Size of each group", ylabel="Power", ylim=(0, 1.02))
        axes.legend(title="Difference")

    report = Report("Power", table.set_index("n").loc[settings.n].to_dict(), table, draw)
    return with_metadata(report, history=[history_step("power", settings)])
