"""Chromium, as found on PATH."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET))
        browser.close()


@contextmanager
def visiting(browser, url, **options):
    """A visitor with storage of their own. A console error, or any request beyond the app, fails the visit."""
    page, problems = browser.new_page(**{"viewport": {"width": 1280, "height": 720}} | options), []
    page.set_default_timeout(30_000)
    page.on(
        "console",
        lambda message: message.type == "error" and problems.append(f"{message.text} {message.location['url']}"),
    )
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on(
        "request",
        lambda request: (
            request.url.startswith("http") and "//127.0.0.1:" not in request.url and problems.append(request.url)
        ),
    )
    page.goto(url)
    try:
        yield page
    finally:
        page.close()
    assert not problems, problems
