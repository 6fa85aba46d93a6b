"""A real Kubernetes API server on loopback, and a stand-in for the node that it lacks."""

import base64
import json
import os
import secrets
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from evenmatch.streams.broker.runtime import free_ports
from tests.faults.rig import wait_for
from tests.gateway.harness import program


@contextmanager
def running(command, log_file, **options):
    with log_file.open("wb") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class ApiServer:
    """It validates and stores what it is given. No controller acts on any of it."""

    def __init__(self, folder, stack):
        etcd, peer, api = (f"127.0.0.1:{port}" for port in free_ports(3))
        token, key = secrets.token_hex(), ec.generate_private_key(ec.SECP256R1())
        pem = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
        (folder / "key").write_bytes(key.private_bytes(*pem, serialization.NoEncryption()))
        (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        options = {
            "etcd": {
                "listen-client-urls": f"http://{etcd}",
                "advertise-client-urls": f"http://{etcd}",
                "listen-peer-urls": f"http://{peer}",
            },
            "kube-apiserver": {
                "etcd-servers": f"http://{etcd}",
                "bind-address": "127.0.0.1",
                "advertise-address": "127.0.0.1",
                "endpoint-reconciler-type": "none",  # It would refuse a loopback address.
                "secure-port": api.split(":")[1],
                "cert-dir": ".",
                "token-auth-file": "tokens",
                "service-account-issuer": f"https://{api}",
                "service-account-key-file": "key",
                "service-account-signing-key-file": "key",
                "service-cluster-ip-range": "10.0.0.0/24",
            },
        }
        for name, flags in options.items():
            command = [program(name), *(f"--{flag}={value}" for flag, value in flags.items())]
            stack.enter_context(running(command, folder / f"{name}.log", cwd=folder))
        cluster = {"server": f"https://{api}", "certificate-authority": "apiserver.crt"}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (folder / "config").write_text(yaml.safe_dump(config))
        (folder / "config").chmod(0o600)
        # Nothing of the user's own, so that no real cluster can be reached by mistake.
        self._env = {"KUBECONFIG": str(folder / "config"), "HOME": str(folder)}
        asked = "kubectl", "get", "namespace", "default"
        wait_for(lambda: self.attempt(*asked).returncode == 0, "the API server")

    def attempt(self, name, *arguments, given=None):
        command = [program(name), *map(str, arguments)]
        text = given and json.dumps(given)
        return subprocess.run(command, input=text, env=self._env, capture_output=True, text=True)

    def run(self, *command, given=None):
        done = self.attempt(*command, given=given)
        assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
        return done.stdout

    def objects(self, kinds):
        """By kind and name."""
        found = json.loads(self.run("kubectl", "get", kinds, "--output=json"))["items"]
        return {(each["kind"], each["metadata"]["name"]): each for each in found}


class Node(ExitStack):
    """Runs a pod's container as a process, with its command and environment and no others.

    Volumes are folders, ports are free ones, and every address is loopback.
    """

    def __init__(self, folder, objects):
        super().__init__()
        self.folder, self.objects, self._count = folder, objects, 0

    def start(self, template):
        [container] = template["spec"]["containers"]
        self._count += 1
        folder = self.folder / f"{self._count}-{container['name']}"
        volumes = {each["name"]: self._volume(each, folder) for each in template["spec"]["volumes"]}
        mounts = {each["mountPath"]: volumes[each["name"]] for each in container["volumeMounts"]}
        declared = container.get("ports", [])
        ports = dict(zip((each["name"] for each in declared), free_ports(len(declared))))
        moved = {str(each["containerPort"]): str(ports[each["name"]]) for each in declared}
        moved["0.0.0.0"] = "127.0.0.1"

        def here(text):
            for path, volume in mounts.items():
                if Path(text).is_relative_to(path):
                    return str(volume / Path(text).relative_to(path))
            return moved.get(text, text)

        # Stands for the read-only image: whatever is written here would have failed there.
        (image := folder / "image").mkdir()
        env = {
            name: os.environ[name]
            for name in ("PYTHONPATH", "EVENMATCH_KERNEL")
            if name in os.environ
        }
        env |= {"HOME": str(image), "TMPDIR": here("/tmp")}
        env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
        for each in container["env"]:
            env[each["name"]] = here(each["value"]) if "value" in each else self._secret(each)
        command = [*container["command"], *map(here, container.get("args", []))]
        process = self.enter_context(running(command, folder / "log", env=env, cwd=image))
        return Container(container, process, ports, folder)

    def _secret(self, variable):
        reference = variable["valueFrom"]["secretKeyRef"]
        stored = self.objects["Secret", reference["name"]]["data"][reference["key"]]
        return base64.b64decode(stored).decode()

    def _volume(self, volume, pods_folder):
        folder, files = pods_folder / volume["name"], {}
        match volume:
            case {"persistentVolumeClaim": {"claimName": name}}:
                assert ("PersistentVolumeClaim", name) in self.objects
                folder = self.folder / name
            case {"configMap": {"name": name}}:
                files = {k: v.encode() for k, v in self.objects["ConfigMap", name]["data"].items()}
            case {"secret": {"secretName": name}}:
                data = self.objects["Secret", name]["data"]
                files = {key: base64.b64decode(value) for key, value in data.items()}
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        return folder


class Container:
    def __init__(self, spec, process, ports, folder):
        self.spec, self.process, self.ports, self._folder = spec, process, ports, folder

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def get(self, port, path):
        with urllib.request.urlopen(
            f"http://127.0.0.1:{self.ports[port]}{path}", timeout=30
        ) as page:
            return page.read().decode()

    def passes(self, probe):
        assert self.process.poll() is None, self.log
        try:
            return bool(self.get(*map(self.spec[probe]["httpGet"].get, ("port", "path"))))
        except OSError:
            return False

    def ends_well(self):
        assert self.process.wait(120) == 0, self.log
        assert list((self._folder / "image").iterdir()) == []
