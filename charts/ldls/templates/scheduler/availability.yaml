{{- $scheduler := list $ "scheduler" }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "ldls.metadata" $scheduler | nindent 2 }}
spec:
  # Unlike minAvailable, this never blocks a drain when there is one replica.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "ldls.selector" $scheduler | nindent 6 }}
{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "ldls.clusterMetadata" $scheduler | nindent 2 }}
# The highest value open to a class that is not the system's.
value: 1000000000
description: Keeps the LDLS scheduler running when nodes are full.
{{- end }}
