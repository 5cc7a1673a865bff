"""Real Chromium, which can reach nothing but loopback."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
WATCH = "addEventListener('securitypolicyviolation', (e) => console.error('CSP', e.violatedDirective, e.sample))"


@contextmanager
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=FLAGS) as browser:
        yield browser


@contextmanager
def tab(browser, address, **options):
    """A page that fails the test on an exception, a console error, a broken policy or a request to another place."""
    faults, home = [], address.partition("#")[0]

    def hear(message):
        # Chromium logs every reply with a failing status, and a refused call is one.
        is_refusal = "responded with a status of" in message.text and "/console/" not in message.location["url"]
        if message.type in ("error", "warning") and not is_refusal:
            faults.append(message.text)

    with browser.new_context(**{"locale": "en-US", "viewport": {"width": 1360, "height": 850}} | options) as context:
        page = context.new_page()
        page.add_init_script(WATCH)
        page.on("console", hear)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda request: request.url.startswith(home) or faults.append(request.url))
        page.goto(address)
        try:
            yield page
        finally:
            assert faults == []
