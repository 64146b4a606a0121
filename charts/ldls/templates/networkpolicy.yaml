{{- if .Values.networkPolicy.enabled }}
{{- $scheduler := list $ "scheduler" }}
# Egress stays open: the API server's address varies, and pod authors choose the registries.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "ldls.metadata" $scheduler | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "ldls.selector" $scheduler | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8888}]
      from:
        - podSelector:
            matchLabels:
              {{- include "ldls.selector" (list $ "test") | nindent 14 }}
        {{- range .Values.networkPolicy.metricsFrom }}
        - {{ toJson . }}
        {{- end }}
    {{- if not .Values.scheduler.enabled }}
    # The extender itself refuses callers outside builtIn.sourceCIDRs, at once and by name. A call dropped
    # here would cost every pod in the cluster the scheduler's timeout.
    - ports: [{port: 8888}]
    {{- end }}
{{- if .Values.agent.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "ldls.metadata" (list $ "agent") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "ldls.selector" (list $ "agent") | nindent 6 }}
  policyTypes: [Ingress]
{{- end }}
{{- end }}
