# Arrivals from a file. Each seed gives every app one of the catalog's images.
physics: containerd
catalog: generated
images: 40
nodes: {count: 6, bandwidth_mbps: [50, 200], cpu_ghz: 2.0, disk_gb: 20, max_containers: 6}
workload: {trace: trace.csv}
