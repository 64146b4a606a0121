"""Certificates, credentials and command lines of the control plane."""

import json
import secrets

from tests.cluster.namespaces.network import API_SERVICE_IP, CONTROL_IP, SERVICE_CIDR
from tests.cluster.programs import STATE
from tests.cluster.shell import run

PKI = STATE / "pki"
CA = PKI / "ca.crt"
SCHEDULER_CONFIG = STATE / "scheduler.json"
SCHEDULER_PORT = 10259


def kubeconfig(user):
    return STATE / f"{user}.conf"


def prepare(nodes):
    PKI.mkdir(mode=0o700)
    _write_certificates()
    users = {
        "admin": ("admin", "system:masters"),
        "controller-manager": ("system:kube-controller-manager", "components"),
        "scheduler": ("system:kube-scheduler", "components"),
        "proxy": ("system:kube-proxy", "components"),
        **{node: (f"system:node:{node}", "system:nodes") for node in nodes},
    }
    with (PKI / "tokens.csv").open("w") as tokens:
        for user, (name, group) in users.items():
            token = secrets.token_hex(16)
            print(token, name, name, group, sep=",", file=tokens)
            _write_kubeconfig(kubeconfig(user), token)
    (STATE / "Corefile").write_text(
        f"cluster.local {{\n kubernetes cluster.local {{\n  kubeconfig {kubeconfig('admin')} test\n }}\n}}\n"
    )


def _write_certificates():
    new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    run(
        *(*new, "-subj", "/CN=ldls-test", "-keyout", "ca.key", "-out", "ca.crt"),
        *("-addext", "keyUsage=critical,keyCertSign"),  # Python 3.13 refuses a CA without it
        cwd=PKI,
    )
    run(
        *(*new, "-CA", "ca.crt", "-CAkey", "ca.key", "-keyout", "apiserver.key", "-out", "apiserver.crt"),
        *("-subj", "/O=system:masters/CN=apiserver"),  # it is also the client certificate for kubelets
        *("-addext", "basicConstraints=CA:FALSE"),
        *("-addext", f"subjectAltName=IP:{CONTROL_IP},IP:{API_SERVICE_IP},DNS:kubernetes.default.svc"),
        cwd=PKI,
    )
    run("openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out", "accounts.key", cwd=PKI)


def _write_kubeconfig(path, token):
    cluster = {"server": f"https://{CONTROL_IP}:6443", "certificate-authority": str(CA)}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    path.touch(mode=0o600)
    path.write_text(json.dumps(config))


COMMANDS = {
    "etcd": ["etcd", f"--data-dir={STATE / 'etcd'}", "--unsafe-no-fsync", "--log-level=warn"],
    "apiserver": [
        "kube-apiserver",
        "--etcd-servers=http://127.0.0.1:2379",
        f"--advertise-address={CONTROL_IP}",
        f"--service-cluster-ip-range={SERVICE_CIDR}",
        f"--tls-cert-file={PKI / 'apiserver.crt'}",
        f"--tls-private-key-file={PKI / 'apiserver.key'}",
        f"--client-ca-file={CA}",
        f"--token-auth-file={PKI / 'tokens.csv'}",
        "--authorization-mode=Node,RBAC",
        "--enable-admission-plugins=NodeRestriction",
        "--allow-privileged",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={PKI / 'accounts.key'}",
        f"--service-account-signing-key-file={PKI / 'accounts.key'}",
        f"--kubelet-client-certificate={PKI / 'apiserver.crt'}",
        f"--kubelet-client-key={PKI / 'apiserver.key'}",
        "--kubelet-preferred-address-types=InternalIP",
    ],
    "controller-manager": [
        "kube-controller-manager",
        f"--kubeconfig={kubeconfig('controller-manager')}",
        "--leader-elect=false",
        "--secure-port=0",
        "--use-service-account-credentials",
        f"--service-account-private-key-file={PKI / 'accounts.key'}",
        f"--root-ca-file={CA}",
        f"--flex-volume-plugin-dir={STATE / 'flexvolume'}",  # the default is a folder of the host's
    ],
    "scheduler": ["kube-scheduler", f"--config={SCHEDULER_CONFIG}", f"--secure-port={SCHEDULER_PORT}"],
    "coredns": ["coredns", "-conf", STATE / "Corefile"],
}
