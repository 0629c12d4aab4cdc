"""Charts of scores."""

from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from numpy.typing import NDArray

from saratr.plotting.style import BLUE, INK, MUTED, Look, assign_looks, drawable, new_figure, styled

type Share = tuple[float, float, float]  # a value from 0 to 1, and the ends of its interval
type Series = Mapping[str, Mapping[str, Share]]  # method -> condition -> accuracy
type Curves = Mapping[str, tuple[NDArray, NDArray]]  # method -> x and y
type Looks = Mapping[str, Look]  # by method, so that each looks alike in every chart

_MAX_ANNOTATED_CLASSES = 25


@styled
def confusion_matrix(
    rows: Sequence[str], columns: Sequence[str], counts: NDArray[np.intp], accuracies: Mapping[str, float]
) -> Figure:
    """Draw the counts of true classes (rows) by answers (columns). A row without an accuracy is unknown."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    figure = new_figure(min(2.6 + 0.42 * len(columns), 14), min(1.6 + 0.38 * len(rows), 13))
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1), aspect="auto", interpolation="none")
    if len(columns) <= _MAX_ANNOTATED_CLASSES:
        for row, column in np.argwhere(counts).tolist():
            colour = "white" if shares[row, column] > 0.35 else INK
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
    axes.set_xticks(
        range(len(columns)), map(drawable, columns), rotation=40, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(range(len(rows)), map(drawable, rows))
    axes.set(xlabel="Answer", ylabel="True class")
    accuracy = {label: f"{value:.1%}" for label, value in accuracies.items()}
    right = axes.secondary_yaxis("right")
    right.set_yticks(range(len(rows)), [accuracy.get(label, "unknown") for label in rows])
    for side in (axes, right):
        side.tick_params(length=0)
        side.spines[:].set_visible(False)
    return figure


@styled
def accuracy_dots(panels: Mapping[str, Mapping[str, tuple[Share, float]]]) -> Figure:
    """Draw each method's accuracy with its interval, and its class-mean accuracy, in a panel for each condition."""
    methods = list(dict.fromkeys(method for scores in panels.values() for method in scores))
    n_columns = 2 if len(panels) == 4 else min(len(panels), 3)
    n_rows = -(-len(panels) // n_columns)
    figure = new_figure(5.5 if len(panels) == 1 else 8, 0.5 + n_rows * (0.75 + 0.27 * len(methods)))
    grid = figure.subplots(n_rows, n_columns, sharey=True, squeeze=False).ravel()
    for axes, (title, scores) in zip(grid, panels.items(), strict=False):
        places = np.array([methods.index(method) for method in scores])
        value, low, high = _percentages({method: accuracy for method, (accuracy, _) in scores.items()})
        errors = np.maximum([value - low, high - value], 0)
        dots = axes.errorbar(value, places - 0.12, xerr=errors, fmt="o", color=BLUE, markersize=5, capsize=2)
        class_means = [100 * mean for _, mean in scores.values()]
        (diamonds,) = axes.plot(class_means, places + 0.2, "D", color=INK, markerfacecolor="white")
        axes.set_title(fill(title, 90 // n_columns))
        axes.grid(axis="x")
    for axes in grid[len(panels) :]:
        axes.set_axis_off()
    grid[0].set_yticks(range(len(methods)), [drawable(method, 31) for method in methods])
    grid[0].set_ylim(len(methods) - 0.4, -0.6)
    labels = ["Accuracy (%), with its 95% interval", "Class-mean accuracy (%)"]
    figure.legend([dots, diamonds], labels, loc="outside lower center", ncols=2)
    return figure


@styled
def condition_curves(series: Series, x_label: str, looks: Looks | None = None) -> Figure:
    """Accuracy along ordered conditions, such as levels of noise, with 95% bands."""
    looks = looks or assign_looks(series)
    figure, axes = _chart(x_label)
    conditions = _conditions(series)
    for place, (method, scores) in enumerate(series.items()):
        value, low, high = _percentages(scores)
        x = [conditions.index(condition) for condition in scores]
        axes.plot(x, value, **looks[method].line, label=method, zorder=2 + (place == 0))
        axes.fill_between(x, low, high, color=looks[method].colour, alpha=0.12, linewidth=0)
    axes.set_xticks(range(len(conditions)), [fill(condition, 12) for condition in conditions])
    return _with_legend(figure, axes)


@styled
def condition_bars(series: Series, looks: Looks | None = None, chance: float | None = None) -> Figure:
    """A group of bars for each condition, with 95% intervals."""
    looks = looks or assign_looks(series)
    figure, axes = _chart("")
    conditions = _conditions(series)
    width = 0.84 / len(series)
    is_crowded = len(series) * len(conditions) > 18
    present = {
        condition: [method for method in series if condition in series[method]] for condition in conditions
    }
    for method, scores in series.items():
        value, low, high = _percentages(scores)
        places = np.array([present[each].index(method) - (len(present[each]) - 1) / 2 for each in scores])
        x = np.array([conditions.index(condition) for condition in scores]) + places * width
        axes.bar(
            x,
            value,
            0.92 * width,
            color=looks[method].colour,
            label=method,
            hatch=looks[method].hatch,
            hatchcolor="white",
        )
        axes.vlines(x, low, high, color=INK, linewidth=1)
        for centre, top, number in zip(x, high, value, strict=True):
            axes.text(centre, top + 1.5, f"{number:.1f}", ha="center", size=7.5, rotation=90 * is_crowded)
    if chance is not None:
        axes.axhline(100 * chance, color=INK, linestyle=":", linewidth=1, label="guessing")
    axes.set_xticks(range(len(conditions)), [fill(condition, 15) for condition in conditions])
    axes.set(ylim=(0, 114), yticks=range(0, 101, 20))
    axes.grid(False, axis="x")
    return _with_legend(figure, axes)


@styled
def dimension_curves(panels: Mapping[str, Mapping[str, Mapping[int, Share]]], looks: Looks) -> Figure:
    """Accuracy against the number of features, in a panel for each preprocessing."""
    figure = new_figure(8, 3.3)
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, series) in zip(all_axes, panels.items(), strict=True):
        for method, scores in series.items():
            value, low, high = _percentages(scores)
            axes.plot(list(scores), value, **looks[method].line, label=method)
            axes.fill_between(list(scores), low, high, color=looks[method].colour, alpha=0.12, linewidth=0)
        axes.set(title=title, xlabel="Dimension")
        axes.grid()
    all_axes[0].set_ylabel("Accuracy (%)")
    return _with_legend(figure, all_axes[0])


@styled
def calibration_and_rejection(reliability: Curves, coverage: Curves, looks: Looks) -> Figure:
    """Draw accuracy against the probability given, and against the share of chips rejected."""
    figure = new_figure(8, 3.4)
    calibration, rejection = figure.subplots(1, 2)
    calibration.plot([0, 100], [0, 100], ":", color=MUTED)
    for method, (confidence, accuracy) in reliability.items():
        calibration.plot(100 * confidence, 100 * accuracy, **looks[method].line, lw=1)
    for method, (rejected, accuracy) in coverage.items():
        rejection.plot(100 * rejected, 100 * accuracy, **looks[method].line, markevery=0.15, label=method)
    calibration.set(title="Calibration", xlabel="Probability given (%)", ylabel="Accuracy (%)")
    rejection.set(
        title="Rejection", xlabel="Most novel chips rejected (%)", ylabel="Accuracy on the rest (%)"
    )
    for axes in (calibration, rejection):
        axes.grid()
    return _with_legend(figure, rejection)


@styled
def confuser_curves(curves: Curves, areas: Mapping[str, float], looks: Looks) -> Figure:
    """Draw the share of unknown targets rejected against that of known ones, with each curve's area."""
    figure, axes = _chart("Known targets rejected (%)", "Unknown targets rejected (%)")
    axes.plot([0, 100], [0, 100], ":", color=MUTED)
    for method, (known, unknown) in curves.items():
        axes.plot(
            100 * known,
            100 * unknown,
            **looks[method].line,
            markevery=0.15,
            label=f"{method}  {areas[method]:.3f}",
        )
    return _with_legend(figure, axes)


@styled
def azimuth_curves(curves: Curves, looks: Looks) -> Figure:
    """Draw accuracy against azimuth in degrees."""
    figure, axes = _chart("Azimuth (degrees)")
    for method, (azimuths, accuracy) in curves.items():
        axes.plot(azimuths, 100 * accuracy, **looks[method].line, label=method)
    axes.set(xlim=(0, 360), xticks=range(0, 361, 30))
    low, high = axes.get_ylim()  # which spread far both ways about a flat curve
    axes.set_ylim(low, min(high, 100 + (100 - low) / 30))
    return _with_legend(figure, axes)


def _chart(x_label: str, y_label: str = "Accuracy (%)") -> tuple[Figure, Axes]:
    figure = new_figure(8, 3.4)
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid()
    return figure, axes


def _with_legend(figure: Figure, axes: Axes) -> Figure:
    # Matplotlib's own gathering would drop a method whose name begins with an underscore.
    drawn: list[Any] = [*axes.containers, *axes.lines]
    named = [each for each in drawn if not str(each.get_label()).startswith("_child")]
    if named:
        labels = [drawable(each.get_label(), 31) for each in named]
        figure.legend(named, labels, loc="outside right upper", handlelength=3, handleheight=1.2)
    return figure


def _conditions(series: Series) -> list[str]:
    return list(dict.fromkeys(condition for scores in series.values() for condition in scores))


def _percentages(scores: Mapping[str, Share] | Mapping[int, Share]) -> NDArray:
    """(3, n): the accuracies, and the lower and upper ends of their intervals."""
    return 100 * np.array(list(scores.values())).T
