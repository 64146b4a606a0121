# K3s and RKE2.
agent:
  socket: /run/k3s/containerd/containerd.sock
