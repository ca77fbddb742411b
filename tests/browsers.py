"""Headless Chromium, kept from calling anywhere by itself."""

import contextlib
import shutil

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
_QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        arguments = ["--no-first-run", *(f"--disable-{feature}" for feature in _QUIET)]
        with playwright.chromium.launch(executable_path=CHROMIUM, args=arguments) as browser:
            yield browser
