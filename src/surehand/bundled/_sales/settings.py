"""The `SALES_` variables."""

from pathlib import Path
from zoneinfo import ZoneInfo

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class SalesSettings(BaseSettings):
    """With no `database_url`, a generated sample stands in. `timezone` is that of times which are stored with none."""

    model_config = SettingsConfigDict(env_prefix="SALES_", env_ignore_empty=True, frozen=True)

    database_url: SecretStr | None = None
    table: str = Field("sales_orders", pattern=r"^\w+(\.\w+)?$")  # A name cannot be bound, so it is kept plain.
    timezone: ZoneInfo | None = None
    currency: str = Field("CNY", pattern=r"^[A-Z]{3}$")
    timeout: int = Field(8, ge=1)
    report_folder: Path = Path("reports")
