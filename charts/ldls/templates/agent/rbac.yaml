{{- if .Values.agent.enabled }}
{{- $agent := list $ "agent" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ldls.metadata" $agent | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "ldls.clusterMetadata" $agent | nindent 2 }}
rules:
  # Its own node owns the inventory, and the number of nodes paces the writes.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
  - apiGroups: [ldls.io]
    resources: [nodeinventories]
    verbs: [get, create, patch{{ if .Values.agent.peerMirror }}, list{{ end }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "ldls.clusterMetadata" $agent | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "ldls.name" . }}-agent}
{{ include "ldls.subjects" $agent }}
{{- end }}
