# The edge fleet at 1,000 nodes, with the same load on each and the whole catalog.
physics: containerd
catalog: ../data/catalogs/official-2020.json
nodes: {count: 1000, bandwidth_mbps: [10, 100], cpu_ghz: [0.8, 1.2], disk_gb: [4, 12], max_containers: 8, unpack_mb_per_s: 60, pulls: serial}
workload: {tasks: 20000, rate_per_s: 33.0, zipf: 1.0, work_gcycles: [4, 36], burst: [1, 3]}
