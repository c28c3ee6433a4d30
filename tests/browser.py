"""JupyterLab in a real Chromium, neither of which can reach anything but this machine.

Import the fixture `lab` into a test file; `lab.open(name)` gives the page of a notebook that
was put into `lab.folder`.
"""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

PATIENCE_SECONDS = 180
_QUIET = {
    "ServerApp": {"ip": "127.0.0.1", "port": 0, "allow_root": True, "terminals_enabled": False},
    "LabApp": {
        "open_browser": False,
        "news_url": None,
        "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        "extension_manager": "readonly",
        "expose_app_in_browser": True,
    },
}
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "extensionmanager-extension/plugin": {"enabled": False},
    # Otherwise only the cells in view are in the page.
    "notebook-extension/tracker": {"windowingMode": "none"},
}


@dataclass
class Lab:
    folder: Path
    page: object
    url: str
    token: str

    def open(self, notebook):
        # A new workspace, since an old one would bring its tabs back.
        workspace = f"{self.url}lab/workspaces/{secrets.token_hex(4)}"
        self.page.goto(f"{workspace}/tree/{notebook}?token={self.token}")
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
            "?.status === 'idle'"
        )
        return self.page

    def command(self, name):
        """Run one of JupyterLab's commands to its end, such as `notebook:run-all-cells`."""
        self.page.evaluate("async name => { await window.jupyterapp.commands.execute(name) }", name)


@pytest.fixture
def lab(tmp_path):
    with running_lab(tmp_path) as started:
        yield started


@contextlib.contextmanager
def browser_page(size):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs a browser: install Chromium, as .ci/run does")
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=chromium,
            args=[
                "--disable-background-networking",
                "--no-proxy-server",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            ],
        )
        page = browser.new_page(viewport={"width": size[0], "height": size[1]})
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        playwright.expect.set_options(timeout=PATIENCE_SECONDS * 1000)
        try:
            yield page
        finally:
            browser.close()


@contextlib.contextmanager
def running_lab(scratch, size=(1280, 1000)):
    folder, token = scratch / "lab", secrets.token_hex()
    folder.mkdir(exist_ok=True)
    with browser_page(size) as page, _server(scratch / "jupyter", folder, token) as url:
        yield Lab(folder, page, url, token)


@contextlib.contextmanager
def _server(home, folder, token):
    places = ("CONFIG", "DATA", "RUNTIME")
    environment = {
        **os.environ,
        **{f"JUPYTER_{place}_DIR": str(home / place.lower()) for place in places},
        "IPYTHONDIR": str(home / "ipython"),
        "JUPYTER_TOKEN": token,
    }
    _write(home / "config" / "jupyter_lab_config.json", _QUIET)
    for plugin, settings in _SETTINGS.items():
        file = f"lab/user-settings/@jupyterlab/{plugin}.jupyterlab-settings"
        _write(home / "config" / file, settings)
    log = home / "log"
    with log.open("wb") as output:
        command = [sys.executable, "-m", "jupyterlab"]
        server = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output
        )
    try:
        yield _address(server, home / "runtime", log)
    finally:
        server.terminate()
        try:
            server.wait(30)
        except subprocess.TimeoutExpired:
            server.kill()


def _address(server, runtime, log):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        for file in runtime.glob("jpserver-*.json"):
            with contextlib.suppress(ValueError):  # It is still being written.
                return json.loads(file.read_bytes())["url"]
        time.sleep(0.1)
    raise AssertionError(f"JupyterLab did not start:\n{log.read_text(errors='replace')}")


def _write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
