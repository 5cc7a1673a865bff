"""The caller's clock, in their zone or another."""

from surehand import Context

from .zones import find_zone

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def run(context: Context, timezone: str = "") -> dict[str, str]:
    zone = find_zone(timezone) if timezone.strip() else context.zone
    now = context.local_now().astimezone(zone).replace(microsecond=0)
    return {
        "datetime": now.isoformat(),
        "date": now.date().isoformat(),
        "time": now.time().isoformat(),
        "weekday": _WEEKDAYS[now.weekday()],
        "weekday_zh": f"星期{'一二三四五六日'[now.weekday()]}",
        "timezone": str(zone),
    }
