# The extender alone, for the cluster's own scheduler to call with deploy/built-in/kubeadm.yaml.
# It also needs builtIn.sourceCIDRs; see docs/install.md.
# On K3s, set builtIn.clusterIP=10.43.0.88 and use deploy/built-in/k3s.yaml.
scheduler:
  enabled: false
builtIn:
  clusterIP: 10.96.0.88
