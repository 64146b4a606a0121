"""The configuration files of one node, which node.sh starts its programs with."""

import json
import os

from tests.cluster import programs, registry
from tests.cluster.namespaces import control_plane, network

PAUSE_IMAGE = "localhost/pause:1"

CONTAINERD_1 = """version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true  # lowering it needs CAP_SYS_RESOURCE, which sandboxed hosts lack
disable_apparmor = true
containerd = {{discard_unpacked_layers = {discard}}}
cni = {{bin_dir = "{cni_plugins}", conf_dir = "{folder}/cni"}}
registry = {{config_path = "{folder}/hosts"}}
"""
# containerd 2 reads the older format too, but then ignores discard_unpacked_layers.
CONTAINERD_2 = """version = 3
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.cri.v1.images"]
discard_unpacked_layers = {discard}
pinned_images = {{sandbox = "{pause}"}}
registry = {{config_path = "{folder}/hosts"}}
[plugins."io.containerd.cri.v1.runtime"]
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{bin_dirs = ["{cni_plugins}"], conf_dir = "{folder}/cni"}}
"""


def write_files(folder, number, spec, registry_address):
    containerd = (CONTAINERD_2 if spec.containerd == "2" else CONTAINERD_1).format(
        pause=PAUSE_IMAGE,
        discard=json.dumps(spec.discard_unpacked_layers),
        cni_plugins=programs.CNI_PLUGINS,
        folder=folder,
    )
    files = {
        "containerd.toml": containerd,
        f"hosts/{registry_address}/hosts.toml": registry.hosts_toml(
            registry_address, network.node_ip(number)
        ),
        "cni/pods.conflist": json.dumps(_pod_network(number)),
        "kubelet.json": json.dumps(_kubelet(spec)),
        "proxy.json": json.dumps(_proxy()),
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def _pod_network(number):
    # ptp routes between pods, so Services work within a node without the br_netfilter module.
    addresses = {"type": "host-local", "subnet": network.pod_cidr(number), "routes": [{"dst": "0.0.0.0/0"}]}
    return {"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": addresses}]}


def _kubelet(spec):
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"x509": {"clientCAFile": str(control_plane.CA)}},
        "clusterDNS": [network.CONTROL_IP],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        "failCgroupV1": False,
        "failSwapOn": False,
        "oomScoreAdj": 0,
        # All nodes see the host's disk, and how full that is says nothing about them.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%"},
        **spec.kubelet_settings(os.cpu_count()),
    }


def _proxy():
    return {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "clientConnection": {"kubeconfig": str(control_plane.kubeconfig("proxy"))},
        "clusterCIDR": network.POD_CIDR,
        "oomScoreAdj": 0,
        "conntrack": {"maxPerCore": 0},  # the table's size is a setting of the whole host
    }
