"""Several hosts on this machine: network namespaces on a bridge that has no way out."""

import os
import subprocess

from tests.support.folder import needs

needs_hosts = needs("ip", "nft", "nsenter", root=True)


def _ip(*words):
    subprocess.run(["ip", *words], check=True)


class Hosts:
    """Host 0 has the bridge. Nothing is added to this machine's own network."""

    def __init__(self, count):
        tag = os.urandom(3).hex()
        self.names = [f"tq-{tag}-{number}" for number in range(count)]
        self.addresses = [f"10.77.0.{number + 1}" for number in range(count)]
        hub = self.names[0]
        for number, name in enumerate(self.names):
            _ip("netns", "add", name)
            _ip("-n", name, "link", "set", "lo", "up")
            if name == hub:
                _ip("-n", hub, "link", "add", "eth0", "type", "bridge")
            else:
                _ip(
                    "-n",
                    hub,
                    "link",
                    "add",
                    f"to{number}",
                    "type",
                    "veth",
                    "peer",
                    "name",
                    "eth0",
                    "netns",
                    name,
                )
                _ip("-n", hub, "link", "set", f"to{number}", "master", "eth0", "up")
            _ip("-n", name, "address", "add", f"{self.addresses[number]}/24", "dev", "eth0")
            _ip("-n", name, "link", "set", "eth0", "up")

    def on(self, number):
        return ["nsenter", f"--net=/run/netns/{self.names[number]}"]

    def _rules(self, number, text):
        subprocess.run([*self.on(number), "nft", "-f", "-"], input=text, text=True, check=True)

    def filter(self, number, incoming="", outgoing=""):
        chains = "".join(
            f"chain {hook} {{ type filter hook {hook} priority 0; {rule}\n}}\n"
            for hook, rule in (("input", incoming), ("output", outgoing))
        )
        self._rules(number, f"table inet faults {{\n{chains}}}\n")

    def cut_off(self, number):
        self.filter(number, 'iifname "eth0" drop', 'oifname "eth0" drop')

    def mend(self, number):
        self._rules(number, "flush ruleset\n")

    def close(self):
        for name in self.names:
            subprocess.run(["ip", "netns", "delete", name], check=False)
