"""A feature's row: small and large input through each interface, beside a baseline."""

from collections.abc import Sequence

from benchmarks.timing import Cost


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*names: str) -> None:
    row(*names)
    print("|---" * len(names) + "|")


def figure(value: float) -> str:
    if value < 0.095:
        return f"{value:.1g}"
    return f"{value:,.0f}" if value >= 99.5 else f"{value:.{1 if value >= 0.995 else 2}f}"


def features(*interfaces: str) -> None:
    heading("Feature", *interfaces, "Baseline", "Lead", "Time x", "GB", "Memory x")


def feature(name: str, baseline: float, *pairs: Sequence[Cost] | None) -> None:
    """`baseline` is its core-seconds on the large input. The lead over it is the first interface's.

    Growth from small to large, and peak memory, are those of the worst interface.
    """
    timed = [pair for pair in pairs if pair]
    row(
        name,
        *(" / ".join(figure(cost.seconds) for cost in pair or ()) for pair in pairs),
        figure(baseline),
        f"{figure(baseline / timed[0][1].seconds)}x",
        f"{max(large.seconds / small.seconds for small, large in timed):.1f}",
        f"{max(large.gigabytes for _, large in timed):.2f}",
        f"{max(large.gigabytes / small.gigabytes for small, large in timed):.2f}",
    )
