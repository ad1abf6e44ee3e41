"""The exit, forks, and installing the package."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from servers import eventually, free_port

PACKAGE = Path(__file__).parents[1]
PRELUDE = "import os, sys, time\nfrom faultgate_client import Client, Held\nclient = Client(sys.argv[1])\n"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_script(script, service, url):
    environment = {"PYTHONPATH": str(PACKAGE / "src"), "FAULTGATE_GATEWAY": url}
    return run(sys.executable, "-c", PRELUDE + script, service, env=environment)


def test_a_process_exits_though_the_gateway_is_away():
    script = "client.heartbeat('worker')\nclient.subscribe()\nwith client.guard('openai'):\n    print('called')"
    assert run_script(script, "chat", f"http://127.0.0.1:{free_port()}") == "called\n"


def test_the_exit_sends_what_a_forgotten_client_or_an_exit_handler_reported(gateway, service):
    script = "import atexit, gc\natexit.register(client.report, 'late')\nClient(sys.argv[1]).report('x')\ngc.collect()"
    run_script(script, service, gateway.url)
    eventually(lambda: gateway.failures(service) == 2)


def test_each_process_of_a_fork_sends_its_own_reports_by_its_exit(gateway, service):
    script = """
import multiprocessing
for _ in range(50):
    client.report("before", code="BEFORE")
if os.fork() == 0:
    client.report("child", code="CHILD")
    sys.exit()
worker = multiprocessing.get_context("fork").Process(target=client.report, args=["worker"], kwargs={"code": "WORKER"})
worker.start()
worker.join()
os.wait()
client.report("after", code="AFTER")
"""
    run_script(script, service, gateway.url)
    expected = {"BEFORE": "50", "CHILD": "1", "WORKER": "1", "AFTER": "1"}
    eventually(lambda: {it["code"]: it.get("total") for it in gateway.conditions(service)} == expected)


def test_the_clients_threads_import_nothing_since_a_fork_would_inherit_the_imports_lock(gateway, service):
    script = """
before = set(sys.modules)
feed = client.subscribe()
with client.guard("openai"):
    client.report("no credit", http_status=402)
assert feed.wait_for(feed.conditions, 10) and client.flush(10)
print(sorted(set(sys.modules) - before))
"""
    assert run_script(script, service, gateway.url) == "[]\n"


def test_the_child_of_a_fork_keeps_its_holds_and_follows_the_feed(gateway, service):
    script = """
def is_held(scope):
    try:
        with client.guard("openai", scope=scope):
            raise GeneratorExit  # Neither a success nor a failure.
    except Held:
        return True
    except GeneratorExit:
        return False

def block(scope):
    client.report("no credit", http_status=402, dependency="openai", scope=scope)
    assert feed.wait_for(lambda: feed.status(scope).level == "blocked", 10)
    assert any(is_held(scope) or time.sleep(0.01) for _ in range(1000))

feed = client.subscribe()
block("acme")
if os.fork() == 0:
    assert is_held("acme")
    block("globex")
    print("child")
    sys.exit()
assert os.wait()[1] == 0
block("initech")
"""
    assert run_script(script, service, gateway.url) == "child\n"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_package_installs_outside_the_checkout(source, tmp_path, gateway, service):
    checkout = tmp_path / "checkout"
    shutil.copytree(PACKAGE, checkout / "clients/python", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    # The pinned build backend of this environment stands in for a download.
    offline = ["--quiet", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    pip = [sys.executable, "-m", "pip"]
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)

    if source == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", tmp_path, checkout / "clients/python")
        [requirement] = tmp_path.glob("faultgate_client-*-py3-none-any.whl")
    else:
        git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        run(*git, "init")
        run(*git, "add", ".")
        run(*git, "commit", "--no-gpg-sign", "--message", "The package")
        requirement = f"git+{checkout.as_uri()}#subdirectory=clients/python"
    run(*pip, "install", *offline, "--ignore-installed", "--prefix", venv, requirement)
    shutil.rmtree(checkout)

    script = PRELUDE + "client.report('installed')"
    run(venv / "bin/python", "-c", script, service, cwd=tmp_path, env={"FAULTGATE_GATEWAY": gateway.url})
    eventually(lambda: gateway.failures(service) == 1)
    assert list(venv.glob("lib/*/site-packages/faultgate_client/py.typed"))


def test_the_manual_opens_with_the_example():
    example = (PACKAGE / "examples/chat.py").read_text()
    assert f"```python\n{example}```" in (PACKAGE / "../../docs/clients.md").read_text()
