import docker
import pytest

from agent.docker.layers import COMPRESSED_SHARE, estimate_layers
from ldls.images.layers import key_of
from tests.agent import oci
from tests.agent.machine import stop

DIFF_IDS = [oci.digest_of(bytes([number])) for number in range(3)]


@pytest.mark.cluster
def test_a_real_daemon_is_followed_through_pull_tag_removal_and_restart(machine, api, start_agent, published):
    client = docker.APIClient(f"unix://{machine.docker()}", version="1.41")
    api.add_node("node", f"docker://{client.version()['Version'].partition('+')[0]}")
    image = oci.image(oci.layer("base", 500_000), oci.layer("empty", 0), oci.layer("app", 20_000))
    start_agent()
    client.pull(name := machine.push("app:1", image))
    client.tag(name, "short", "2")
    held = published(lambda held: held.images and len(held.images[0].names) == 2)
    assert set(held.images[0].names) == {name, "docker.io/library/short:2"}
    assert held.images[0].digests == (key_of(image.digest),)
    assert held.snapshots == {layer.chain for layer in image.layers}
    assert [layer.size_bytes / COMPRESSED_SHARE for layer in held.images[0].layers] == [500_000, 0, 20_000]

    stop(machine.dockerd)
    machine.start_dockerd()
    client = docker.APIClient(f"unix://{machine.host_root}/run/docker.sock", version="1.41")
    client.remove_image(client.images()[0]["Id"], force=True)
    published(lambda held: not held.images and not held.snapshots)


@pytest.mark.parametrize(
    ("history", "sizes"),
    [
        ([("ADD", 100), ("/bin/sh -c #(nop)  CMD [sh]", 0), ("RUN true", 0), ("COPY", 50)], [100, 0, 50]),
        ([("ADD", 100), ("WORKDIR /a", 0), ("COPY", 50), ("WORKDIR /a", 0)], [100, 0, 50]),
        ([], [50, 50, 50]),
    ],
    ids=["metadata-steps", "more-empty-steps-than-layers", "no-history"],
)
def test_history_is_paired_with_layers(history, sizes):
    assert [layer.size_bytes / COMPRESSED_SHARE for layer in estimate_layers(DIFF_IDS, history, 150)] == sizes
