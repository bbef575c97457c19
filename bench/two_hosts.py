"""Two network namespaces that a veth pair joins, so that two ranks on one machine talk over TCP."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

ADDRESSES = ("10.77.0.1", "10.77.0.2")
LINK = "wire"


class NoNamespaces(Exception):
    pass


class TwoHosts:
    """Nothing else can be reached from either."""

    def __init__(self) -> None:
        self.names = [f"weft-{os.getpid()}-{k}" for k in range(2)]
        self.folder = tempfile.TemporaryDirectory()
        try:
            for name in self.names:
                subprocess.run(["ip", "netns", "add", name], check=True, capture_output=True)
            self.run(0, f"ip link add {LINK} type veth peer name {LINK} netns {self.names[1]}")
        except (OSError, subprocess.CalledProcessError) as error:
            self.__exit__()
            raise NoNamespaces(f"network namespaces cannot be made here: {error}") from error
        for k, address in enumerate(ADDRESSES):
            self.run(k, f"ip address add {address}/24 dev {LINK}")
            self.run(k, f"ip link set {LINK} up")
            self.run(k, "ip link set lo up")

    def __enter__(self) -> "TwoHosts":
        return self

    def __exit__(self, *error: object) -> None:
        self.folder.cleanup()
        for name in self.names:
            if Path("/run/netns", name).exists():
                subprocess.run(["ip", "netns", "delete", name], check=True)

    def inside(self, host: int) -> list[str]:
        return ["ip", "netns", "exec", self.names[host]]

    def run(self, host: int, command: str) -> str:
        words = [*self.inside(host), *command.split()]
        return subprocess.run(words, check=True, capture_output=True, text=True).stdout

    def limit_rate(self, rate: str) -> None:
        """Each way, as `tc` spells it."""
        for host in range(2):
            self.run(
                host, f"tc qdisc replace dev {LINK} root tbf rate {rate} burst 256kb latency 50ms"
            )

    def bytes_sent(self) -> int:
        return int(self.run(0, f"cat /sys/class/net/{LINK}/statistics/tx_bytes"))

    def mpirun(self, command: Sequence[object]) -> list[object]:
        """With a rank on each host. Open MPI reaches the second by a script, in place of ssh."""
        agent = Path(self.folder.name, "agent")
        enter = " ".join([*self.inside(1), "unshare --uts sh -c"])
        agent.write_text(f'#!/bin/sh\nshift\nexec {enter} "hostname second; $*"\n')
        agent.chmod(0o700)
        settings = {"plm_rsh_agent": agent, "pml": "ob1", "btl": "tcp,self"}
        settings |= {"btl_tcp_if_include": LINK, "oob_tcp_if_include": LINK}
        options = [word for name, x in settings.items() for word in ("--mca", name, x)]
        hosts = ["--host", ",".join(ADDRESSES), "--bind-to", "none", "--allow-run-as-root"]
        return [*self.inside(0), "mpirun", *options, *hosts, *command]
