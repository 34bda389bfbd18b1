"""Draw docs/images/speed.svg from the first table of docs/benchmarks.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"
SERIES = [("Isaac Lab, default", 3, "#c3c7cf"), ("Isaac Lab, fastest", 2, "#7d8593"), ("warpenv", 0, "#f2801f")]


def main() -> None:
    table = (DOCS / "benchmarks.md").read_text().split("## The step")[1].split("\n\n")[2]
    rows = re.findall(r"^\| (\w+) \| (\d+) \| (\d+) \| (\d+) \| (\d+) \|$", table, re.MULTILINE)
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "speed", "font.family": "sans-serif"})
    figure, panels = plt.subplots(1, len(rows), figsize=(9, 1.9), sharey=True, layout="constrained")
    for panel, (task, *times) in zip(panels, rows, strict=True):
        rates = [4096 / int(times[column]) for _, column, _ in SERIES]
        bars = panel.barh([name for name, *_ in SERIES], rates, color=[color for *_, color in SERIES])
        panel.bar_label(bars, fmt="%.1f", padding=3)
        panel.set(title=task, xticks=[], xlim=(0, 1.2 * max(rates)))
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.supxlabel("Million env steps per second, 4096 envs", size="medium")
    figure.savefig(DOCS / "images/speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
