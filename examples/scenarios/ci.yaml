# Busy build runners: many pods of one image arrive together.
physics: containerd
catalog: generated
images: 200
generator: {mean_image_mb: 700, sharing: 0.3, size_spread: 1.1}
nodes: {count: 50, bandwidth_mbps: [200, 1000], cpu_ghz: 2.5, disk_gb: 40, max_containers: 8, unpack_mb_per_s: 100}
workload: {tasks: 8000, rate_per_s: 2.0, zipf: 1.0, work_gcycles: [50, 450], burst: [1, 8]}
