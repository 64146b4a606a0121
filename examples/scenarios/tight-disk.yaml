# The images do not fit the fleet's disks, so garbage collection decides what stays warm.
physics: containerd
catalog: generated
images: 600
nodes: {count: 12, bandwidth_mbps: [60, 90], cpu_ghz: 1.0, disk_gb: [3, 6], max_containers: 10, unpack_mb_per_s: 60}
workload: {tasks: 5000, rate_per_s: 0.6, zipf: 0.75, work_gcycles: [4, 36]}
