apiVersion: v2
name: ldls
description: A layer-aware scheduler that makes pods start sooner
type: application
version: 0.1.0
appVersion: 0.1.0
# 1.30 brings admission policies and node names in tokens. The -0 admits versions such as v1.31.4-eks-2d5f260.
kubeVersion: ">=1.30.0-0"
keywords: [scheduler, scheduler-extender, image-locality, edge]
