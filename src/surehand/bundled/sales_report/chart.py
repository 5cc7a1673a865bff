"""A bar chart in SVG. Its labels are text, so the reader's fonts draw them and this machine needs none."""

import math
from collections.abc import Iterator
from html import escape

from surehand.bundled._sales.figures import Figures, Point

from .tables import CHART, sales_label

_LEFT, _RIGHT, _TOP, _BOTTOM = 96, 860, 64, 330


def chart(figures: Figures, days: list[Point]) -> str:
    heading = CHART + "（示例数据 Sample data）" * figures.sample
    return (
        f'<svg viewBox="0 0 900 390" role="img" aria-label="{heading}" font-size="13" fill="#44505e">'
        f'<text x="0" y="18" font-size="17" font-weight="600">{heading}</text>'
        f'<text x="0" y="44">{escape(sales_label(figures))}</text>'
        f"{''.join(_marks(days, figures.best_day))}"
        f'<text x="{(_LEFT + _RIGHT) / 2}" y="380" text-anchor="middle">日期 Date</text></svg>'
    )


def _marks(days: list[Point], best: Point | None) -> Iterator[str]:
    ticks = _ticks([float(day.total) for day in days])
    width = (_RIGHT - _LEFT) / len(days)
    bar = min(width * 0.8, 60) if width > 4 else width

    def height(value: float) -> float:
        return _BOTTOM - (value - ticks[0]) / (ticks[-1] - ticks[0]) * (_BOTTOM - _TOP)

    for tick in ticks:
        yield f'<path d="M{_LEFT} {height(tick):.1f}H{_RIGHT}" stroke="{"#e1e5ea" if tick else "#44505e"}"/>'
        yield f'<text x="{_LEFT - 8}" y="{height(tick) + 4:.1f}" text-anchor="end">{tick:,}</text>'
    for at, day in enumerate(days):
        middle = _LEFT + (at + 0.5) * width
        top, bottom = sorted((height(0), height(float(day.total))))  # Refunds can take a day below zero.
        yield (
            f'<rect x="{middle - bar / 2:.2f}" y="{top:.1f}" width="{bar:.2f}" height="{bottom - top:.1f}"'
            f' fill="{"#d9730d" if day == best else "#2f6fb3"}"><title>{day.date}: {day.total:,}</title></rect>'
        )
        if at % math.ceil(len(days) / 7) == 0:
            yield f'<text x="{middle:.1f}" y="{_BOTTOM + 22}" text-anchor="middle">{day.date}</text>'
    if best:
        yield f'<text x="{_RIGHT}" y="44" text-anchor="end" fill="#b35a00">■ 最高 Best day {best.date}</text>'


def _ticks(values: list[float]) -> range:
    """A few round numbers that span the values and zero."""
    low, high = min(0, *values), max(1, *values)
    rough = max((high - low) / 5, 1)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough)
    return range(math.floor(low / step) * step, math.ceil(high / step) * step + 1, step)
