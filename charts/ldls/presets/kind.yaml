# kind, with images from `kind load`.
agent:
  socket: /run/containerd/containerd.sock
