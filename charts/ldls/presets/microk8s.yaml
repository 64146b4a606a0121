# MicroK8s keeps its socket outside /run, where the agent looks by default.
agent:
  socket: /var/snap/microk8s/common/run/containerd.sock
