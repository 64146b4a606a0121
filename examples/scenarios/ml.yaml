# Training and batch jobs with images of several gigabytes.
physics: containerd
catalog: generated
images: 150
generator: {mean_image_mb: 5400, sharing: 0.5, size_spread: 0.7}
nodes: {count: 100, bandwidth_mbps: [500, 2000], cpu_ghz: 2.5, disk_gb: 120, max_containers: 4, unpack_mb_per_s: 150}
workload: {tasks: 6000, rate_per_s: 0.4, zipf: 1.0, work_gcycles: [150, 1800], burst: [1, 2]}
