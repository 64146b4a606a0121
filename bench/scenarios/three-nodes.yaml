# The edge fleet at a tenth of its size: the same machines, and the same load on each.
physics: containerd
catalog: ../data/catalogs/official-2020.json
images: 60
nodes: {count: 3, bandwidth_mbps: [10, 100], cpu_ghz: [0.8, 1.2], disk_gb: [4, 12], max_containers: 8, unpack_mb_per_s: 60, pulls: serial}
workload: {tasks: 1000, rate_per_s: 0.1, zipf: 1.0, work_gcycles: [4, 36], burst: [1, 3]}
