"""The benchmark's speed-ups as a chart."""

from pathlib import Path

from matplotlib.figure import Figure

from workloads import WORKLOADS

SERIES = {
    "surefoot": ("Surefoot", "#1b6ca8"),
    "torch.compile": ("torch.compile", "#e08a1e"),
    "jax": ("JAX", "#6a994e"),
}


def draw(speed_ups: dict[str, dict[str, float]], path: Path) -> None:
    """`speed_ups` holds, for each workload, each framework's ratio to PyTorch in eager mode."""
    figure = Figure(figsize=(9, 1 + 0.5 * len(speed_ups)), layout="constrained")
    axes = figure.add_subplot()
    for place, (variant, (label, colour)) in enumerate(SERIES.items()):
        found = {i: row[variant] for i, row in enumerate(speed_ups.values()) if variant in row}
        if not found:
            continue
        heights = [i + 0.27 * (place - 1) for i in found]
        lengths = [ratio - 1 for ratio in found.values()]
        bars = axes.barh(heights, lengths, 0.27, left=1, color=colour, label=label)
        axes.bar_label(bars, [f"{ratio:.1f}" for ratio in found.values()], padding=2, fontsize=7)
    titles = [str(WORKLOADS[name].__doc__) for name in speed_ups]
    axes.set_yticks(range(len(titles)), titles, fontsize=8)
    axes.set_xscale("log")
    axes.set_xticks([0.5, 1, 2, 4, 8, 16], ["0.5", "1", "2", "4", "8", "16"])
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("speed-up over PyTorch in eager mode")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=110)
