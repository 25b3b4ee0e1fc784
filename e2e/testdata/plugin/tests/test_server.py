import subprocess
import sys
import urllib.request

import pytest


@pytest.fixture(scope="session")
def server():
    with subprocess.Popen([sys.executable, "server.py"], stdout=subprocess.PIPE) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        process.kill()


@pytest.mark.parametrize("page", ["home", "cart", "help"])
def test_page(server, check, page):
    check(urllib.request.urlopen(server).read().decode())
