# A file for kube-scheduler's --config flag on K3s, not an object for kubectl. See docs/install.md.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  # With --config, the --kubeconfig flag is ignored.
  kubeconfig: /var/lib/rancher/k3s/server/cred/scheduler.kubeconfig
# The default stops at a sample of a large cluster, which may miss the one warm node.
percentageOfNodesToScore: 100
extenders:
  # The chart's builtIn.clusterIP. This scheduler uses the host's DNS, which knows no Service names.
  - urlPrefix: http://10.43.0.88:8888
    prioritizeVerb: prioritize
    # At 2 the extender overrides preferred anti-affinity and replica spreading.
    weight: 1
    httpTimeout: 2s
    nodeCacheCapable: true
    ignorable: true
