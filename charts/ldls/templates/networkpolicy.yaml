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
    - ports: [{port: 8888}]
      {{- with .Values.builtIn.sourceCIDRs }}
      from:
        {{- range . }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
      {{- end }}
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
