# A kind cluster whose own scheduler calls the extender. Create it from the repository's root.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
    extraMounts:
      - {hostPath: ./deploy/built-in, containerPath: /etc/ldls, readOnly: true}
    kubeadmConfigPatches:
      # No apiVersion: kind skips a patch that names another one than it uses.
      - |
        kind: ClusterConfiguration
        scheduler:
          extraArgs:
            config: /etc/ldls/kubeadm.yaml
          extraVolumes:
            - {name: ldls, hostPath: /etc/ldls, mountPath: /etc/ldls, readOnly: true}
  - role: worker
  - role: worker
  - role: worker
