# A third of the fleet leaves over the hour, and as many cold nodes join.
physics: containerd
catalog: generated
images: 300
nodes:
  - &node {count: 20, bandwidth_mbps: [10, 100], cpu_ghz: [0.8, 1.2], disk_gb: [4, 12], max_containers: 8}
  - {<<: *node, count: 10, leave_s: [600, 3600]}
  - {<<: *node, count: 10, join_s: [600, 3600]}
workload:
  tasks: 4000
  rate_per_s: 1.0
  zipf: 1.0
  work_gcycles: [4, 36]
  burst: [1, 3]
