# Real image-generation requests. Each is taken as a pod and each model as one ML image, which the trace does
# not say; its 23 days pass ten times faster, so that ten nodes have work to share.
physics: containerd
catalog: ../data/catalogs/ml-2024.json
nodes: {count: 10, bandwidth_mbps: [500, 2000], cpu_ghz: 2.5, disk_gb: 120, max_containers: 4, unpack_mb_per_s: 150, pulls: serial}
workload: {trace: ../data/traces/alibaba-genai-2024.csv, speedup: 10}
