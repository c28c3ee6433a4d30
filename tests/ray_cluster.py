"""A Ray cluster of two nodes, in network namespaces that reach only each other.

The nodes and the driver each have their own host name, and find their own folder, and no other's,
at the path `Cluster.home`. The driver runs on the head node's network, as in a container there.
"""

import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from doc_pages import block_with

ADDRESSES = {"head": "10.0.0.1", "second": "10.0.0.2"}
ADDRESS = f"{ADDRESSES['head']}:6379"

# The manual's own way to start a node, which sends no reports and probes no cloud.
_SCRIPT = block_with("docs/clusters.md", "#SBATCH").text
_START = re.search("quiet_ray='(.*?)'", _SCRIPT, re.DOTALL)[1]
_QUIET = dict(re.findall(r"(RAY_\w+)=(0)\b", _SCRIPT))
_QUICK = {
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "100",
    "RAY_worker_niceness": "0",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
}

_ENTER = """
name=$1 root=$2; shift 2
echo "$name" > /proc/sys/kernel/hostname
mount --bind "$root/hosts" /etc/hosts
mount --bind "$root/nsswitch.conf" /etc/nsswitch.conf
mount --bind "$root/home/$name" "$root/home"
cd "$root/home"
exec "$@"
"""


def why_not():
    """The reason to skip, if there is one."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return "needs root on Linux, to make network namespaces"
    if not all(map(shutil.which, ["ip", "unshare", "nsenter"])):
        return "needs `ip`, `unshare` and `nsenter`: install iproute2 and util-linux"
    trial = ["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc", "true"]
    if subprocess.run(trial, capture_output=True).returncode:
        return "needs the right to make namespaces, which this container lacks"
    return None


def _ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)


class Cluster:
    def __init__(self, root):
        self.root, self.home, self.shared = root, root / "home", root / "shared"
        self.networks = {name: f"{root.name}-{name}" for name in ADDRESSES}
        self.running, self._token = {}, secrets.token_hex(32)
        self.shared.mkdir()
        for name in [*ADDRESSES, "driver"]:
            (self.home / name / "tmp").mkdir(parents=True)
        hosts = {"localhost": "127.0.0.1", "driver": ADDRESSES["head"], **ADDRESSES}
        (root / "hosts").write_text("".join(f"{ip} {name}\n" for name, ip in hosts.items()))
        (root / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")

    def start_node(self, name):
        head = ["--head", "--no-monitor", f"--temp-dir={self.root}/ray"]
        ray = ["-c", _START, "start", *(head if name == "head" else ["--address", ADDRESS])]
        ray += ["--num-cpus=1", "--num-gpus=0", f"--object-store-memory={10**8}"]
        ray += ["--include-log-monitor=false"]
        ray += ["--block", "--node-ip-address", ADDRESSES[name]]
        # All of a node's processes end with the first of its own process namespace.
        inside = ["ip", "netns", "exec", self.networks[name], "unshare", "--pid", "--kill-child"]
        with (self.root / f"{name}.log").open("w") as log:
            self._start(name, inside, ray, _QUIET | _QUICK, stdout=log, stderr=log)
        while "Ray runtime started" not in Path(log.name).read_text():
            assert self.running[name].poll() is None, Path(log.name).read_text()
            time.sleep(0.1)

    def start_driver(self, *arguments, **streams):
        # Ray finds the driver's node among the processes that it can see.
        head = f"/proc/{self.running['head'].pid}/ns"
        inside = ["nsenter", f"--net={head}/net", f"--pid={head}/pid_for_children", "unshare"]
        return self._start("driver", inside, arguments, {}, text=True, **streams)

    def kill(self, name):
        outer = self.running.pop(name)
        inner = psutil.Process(outer.pid).children() if outer.poll() is None else []
        for process in inner or [outer]:
            process.kill()
        outer.wait()

    def _start(self, name, inside, arguments, variables, **streams):
        own = {
            "PATH": os.environ["PATH"],
            "HOME": self.home,
            "TMPDIR": self.home / "tmp",
            "DRIVETRUST_CACHE": self.home / "cache",
            "PYTHONPATH": self.home / "site",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": self._token,
            "HF_HUB_OFFLINE": "1",
            "PYTHONUNBUFFERED": "1",
            "OMP_NUM_THREADS": "1",
        }
        enter = ["--uts", "--mount-proc", "sh", "-ec", _ENTER, "sh", name, self.root]
        self.running[name] = subprocess.Popen(
            [*inside, *enter, sys.executable, *arguments], env=own | variables, **streams
        )
        return self.running[name]


@contextmanager
def two_machines():
    """A `Cluster` whose nodes are yet to be started."""
    # Not under pytest's folder, since the paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(prefix="dt", dir="/tmp") as root, ExitStack() as made:
        cluster = Cluster(Path(root))
        head, second = cluster.networks.values()
        for network in (head, second):
            _ip("netns", "add", network)
            made.callback(_ip, "netns", "delete", network)
        _ip("-n", head, "link", "add", "eth0", "type", "veth", "peer", "eth0", "netns", second)
        for name, network in cluster.networks.items():
            _ip("-n", network, "address", "add", f"{ADDRESSES[name]}/30", "dev", "eth0")
            for link in ("lo", "eth0"):
                _ip("-n", network, "link", "set", link, "up")
        try:
            yield cluster
        finally:
            for name in reversed([*cluster.running]):
                cluster.kill(name)
