{{- if .Values.agent.enabled }}
{{- $agent := list $ "agent" }}
# RBAC cannot tie a service account to one node, but each pod's token names the node that it runs on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "ldls.clusterMetadata" $agent | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [ldls.io]
        apiVersions: ["*"]
        resources: [nodeinventories]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: is-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "ldls.name" . }}-agent'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
  validations:
    - expression: variables.node == object.metadata.name
      message: an agent may write only its own node's inventory
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "ldls.clusterMetadata" $agent | nindent 2 }}
spec:
  policyName: {{ include "ldls.name" . }}-agent
  validationActions: [Deny]
{{- end }}
