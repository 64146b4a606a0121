# One application in twenty is a service, whose pods hold their slots for minutes.
physics: containerd
catalog: generated
images: 300
nodes: {count: 30, bandwidth_mbps: [10, 100], cpu_ghz: [0.8, 1.2], disk_gb: [4, 12], max_containers: 8, unpack_mb_per_s: 60}
workload:
  tasks: 4000
  rate_per_s: 1.0
  zipf: 1.0
  work_gcycles: [4, 36]
  burst: [1, 3]
  services: {share: 0.05, lifetime_s: [120, 900]}
