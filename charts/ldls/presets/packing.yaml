# For autoscaled clusters: fill busy nodes first, so that nearly empty ones drain and can be removed.
# A cold node wins over a warm one once its share of CPU and memory requested is 50 points higher.
scheduler:
  resourceStrategy: MostAllocated
  extenderWeight: 5
  pluginWeights:
    # Default spreading must not put a replica on every node that could have drained.
    PodTopologySpread: 50
    NodeResourcesFit: 10
    NodeResourcesBalancedAllocation: 0
extender:
  # An empty node waiting to be removed must not make every other node count as crowded.
  crowdLimit: 110
