"""The rates, as a picture."""

import matplotlib

matplotlib.use("agg")
from matplotlib import pyplot


def draw(rates: dict[str, dict[str, float]], path: str) -> None:
    heights = [len(tools) for tools in rates.values()]
    figure, panels = pyplot.subplots(
        len(rates),
        figsize=(7, 0.3 * (sum(heights) + 2.5 * len(heights))),
        height_ratios=heights,
        layout="constrained",
    )
    for panel, (work, tools) in zip(panels, rates.items(), strict=True):
        colours = ["#1f7d54" if tool == "teaqueue" else "#b4bcb7" for tool in tools]
        panel.barh(list(tools), list(tools.values()), color=colours)
        panel.set_title(
            f"{work.replace('`', '')}, in lines a second", loc="left", fontsize=10, fontweight="bold"
        )
        panel.set(xlim=(0, 1.05 * max(tools.values())), frame_on=False)
        panel.tick_params(length=0)
        panel.invert_yaxis()
    figure.savefig(path, dpi=110)
