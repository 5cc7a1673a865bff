import os
import signal

import pytest
from hypothesis import HealthCheck, settings
from servers import postgres, redis_url, store_url  # noqa: F401

pytest.register_assert_rewrite("doors.contract")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# With the bundled skills' variables, a test could send real mail or spend a real key.
SETTINGS = ("SUREHAND_", "SMTP_", "CONTACTS_", "CALDAV_", "CALENDAR_", "SALES_", "QWEATHER_", "SERPER_", "SEARXNG_")
SETTINGS += ("OPEN_METEO_", "FETCH_")


@pytest.fixture(autouse=True)
def own_project(tmp_path, tmp_path_factory, monkeypatch):
    """Each test runs in an empty folder, with none of the developer's settings."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
    for name in [name for name in os.environ if name.startswith(SETTINGS) and "_TESTS_" not in name]:
        monkeypatch.delenv(name)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("SUREHAND_TESTS_NO_SKIP"):
        report.outcome = "failed"
    return report
