"""Time zones by name."""

import os
from datetime import tzinfo

from surehand.text import did_you_mean, show


def find_zone(name: str | None) -> tzinfo:
    """The zone of this IANA name. With no name: that of `SUREHAND_TIMEZONE`, else the machine's."""
    import zoneinfo

    name = name or os.environ.get("SUREHAND_TIMEZONE")
    if not name:
        from tzlocal import get_localzone

        return get_localzone()
    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = did_you_mean(name, zoneinfo.available_timezones()) or ' Use an IANA name, such as "Asia/Shanghai".'
        raise ValueError(f"{show(name)} is not a time zone.{hint}") from None
