"""The figures in Chinese and in English."""

from surehand.bundled._sales.figures import Comparison, Figures

_ENGLISH = {
    "region": {"华北": "North China", "华东": "East China", "华南": "South China", "西部": "West China"},
    "channel": {"线上": "online", "线下": "offline", "代理商": "resellers"},
}


def summary(figures: Figures) -> dict[str, str]:
    return {"zh": _chinese(figures), "en": _english(figures)}


def _chinese(figures: Figures) -> str:
    unit = "元" if figures.currency == "CNY" else figures.currency
    scope = "、".join(figures.filters.values())
    text = f"{'【示例数据】' * figures.sample}{figures.period.start} 至 {figures.period.end}，{scope}"
    if not (best := figures.best_day):
        return f"{text}没有订单。"

    def change(name: str, base: Comparison) -> str:
        if (percent := base.change_percent) is None:
            return f"{name}无法计算（{'基期销售额不为正' if base.orders else '基期没有订单'}）"
        moved = f"{'增长' if percent > 0 else '下降'} {abs(percent)}%" if percent else "持平"
        return f"{name}{moved}{'（基期数据不全）' * (not base.complete)}"

    return (
        f"{text}销售额 {figures.total:,} {unit}，共 {figures.orders:,} 单。"
        f"{change('环比', figures.previous_period)}，{change('同比', figures.year_before)}。"
        f"最高的一天是 {best.date}，{best.total:,} {unit}。{'今天尚未结束。' * figures.includes_today}"
    )


def _english(figures: Figures) -> str:
    scope = ", ".join(_ENGLISH.get(column, {}).get(value, value) for column, value in figures.filters.items())
    text = f"{'[Sample data] ' * figures.sample}Sales{scope and f' ({scope})'}"
    text += f" from {figures.period.start} to {figures.period.end}: "
    if not (best := figures.best_day):
        return f"{text}no orders."

    def change(name: str, base: Comparison) -> str:
        if (percent := base.change_percent) is None:
            return f"not comparable with {name} ({'its total is not above zero' if base.orders else 'no orders'})"
        moved = f"{'up' if percent > 0 else 'down'} {abs(percent)}% on" if percent else "level with"
        return f"{moved} {name}{' (whose data is incomplete)' * (not base.complete)}"

    return (
        f"{text}{figures.total:,} {figures.currency} in {figures.orders:,} order{'s' * (figures.orders != 1)}, "
        f"{change('the previous period', figures.previous_period)} and "
        f"{change('the year before', figures.year_before)}."
        f" The best day was {best.date}, with {best.total:,} {figures.currency}."
        f"{' Today is not over yet.' * figures.includes_today}"
    )
