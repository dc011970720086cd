"""The chart, and a real kube-apiserver on loopback. Nothing there runs pods."""

import json
import ssl
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from herdmark_services.local.programs import conda_programs
from herdmark_services.local.stack import is_free
from servers import PROGRAMS, fetching, until

CHART = Path(__file__).parents[1] / "helm/herdmark"
REQUIRED = {
    "image": {"repository": "herdmark"},
    "console": {"host": "herdmark.example.com", "tlsSecret": "console-tls"},
    "kafka": {"farmHost": "kafka.example.com"},
}


def programs(*packages):
    with fetching():
        return conda_programs(PROGRAMS, packages) / "bin"


def helm_command(folder, *arguments, values=()):
    """Each of the `values` is a file of the chart's, or a dictionary."""
    command = [programs("kubernetes-helm 4.*") / "helm", *arguments]
    for number, given in enumerate(values):
        if isinstance(given, dict):
            (folder / f"{number}.json").write_text(json.dumps(given))
        command += ["--values", folder / f"{number}.json" if isinstance(given, dict) else CHART / given]
    return {"args": command, "env": {"HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}}


def rendered(folder, *values):
    command = helm_command(folder, "template", "herd", CHART, "--namespace=farms", values=(REQUIRED, *values))
    done = subprocess.run(**command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [manifest for manifest in yaml.safe_load_all(done.stdout) if manifest]


def pods_in(value):
    """Every pod's spec, also those in Ray's resources and in the RayJob that a ConfigMap holds."""
    if isinstance(value, dict):
        yield from [value] if "containers" in value else pods_in(list(value.values()))
    elif isinstance(value, list):
        yield from (pod for each in value for pod in pods_in(each))
    elif isinstance(value, str) and "kind: RayJob" in value:
        yield from pods_in(yaml.safe_load(value))


@contextmanager
def api_server(folder):
    """Yields a client with every right."""
    tools, free = programs("kubernetes-server 1.*", "etcd 3.*"), filter(is_free, range(16000, 17000))
    store, peers, port = f"http://127.0.0.1:{next(free)}", f"http://127.0.0.1:{next(free)}", next(free)
    form = (
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    (folder / "key").write_bytes(ec.generate_private_key(ec.SECP256R1()).private_bytes(*form))
    (folder / "tokens").write_text("secret,admin,1,system:masters\n")
    etcd = f"""etcd --listen-client-urls {store} --advertise-client-urls {store} --listen-peer-urls {peers}
        --unsafe-no-fsync"""
    server = f"""kube-apiserver --etcd-servers {store} --bind-address 127.0.0.1 --advertise-address 127.0.0.1
        --secure-port {port} --cert-dir . --token-auth-file tokens --authorization-mode RBAC
        --service-account-key-file key --service-account-signing-key-file key --service-account-issuer test
        --service-cluster-ip-range 10.0.0.0/24 --endpoint-reconciler-type none
        --disable-admission-plugins ServiceAccount"""
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        for name, *options in map(str.split, (etcd, server)):
            process = subprocess.Popen([tools / name, *options], cwd=folder, stdout=log, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.kill)
        until((folder / "apiserver.key").exists)
        url, trusted = f"https://127.0.0.1:{port}", str(folder / "apiserver.crt")
        verify, headers = ssl.create_default_context(cafile=trusted), {"Authorization": "Bearer secret"}
        api = httpx2.Client(base_url=url, headers=headers, verify=verify, trust_env=False, timeout=120)

        def is_ready():
            with suppress(httpx2.TransportError):
                return api.get("/readyz").is_success

        until(is_ready, 300)
        kubeconfig = {
            "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": trusted}}],
            "users": [{"name": "test", "user": {"token": "secret"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
        yield api
