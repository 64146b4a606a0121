{{- if .Values.agent.enabled }}
{{- $agent := list $ "agent" }}
{{- /* A restart replaces the socket, so its directory is mounted and not the file. */}}
{{- $socketDirectory := .Values.agent.socket | default "/run/any" | dir }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "ldls.metadata" $agent | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "ldls.selector" $agent | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 25%}
  template:
    metadata:
      labels:
        {{- merge (include "ldls.labels" $agent | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ include "ldls.name" . }}-agent
      {{- with .Values.agent.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- include "ldls.pullSecrets" . | nindent 6 }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 5
      securityContext:
        # The runtime's socket admits root only. No capability is needed.
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      nodeSelector: {{ toJson .Values.agent.nodeSelector }}
      tolerations: {{ toJson .Values.agent.tolerations }}
      affinity: {{ toJson .Values.agent.affinity }}
      containers:
        - name: agent
          {{- include "ldls.image" $agent | nindent 10 }}
          args:
            - agent
            - --host-root=/host
            {{- with .Values.agent.socket }}
            - {{ printf "--socket=%s" . | quote }}
            {{- end }}
            {{- if .Values.agent.peerMirror }}
            - --peer-mirror
            {{- end }}
            {{- range .Values.agent.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson .Values.agent.resources }}
          {{- include "ldls.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - name: runtime
              mountPath: {{ printf "/host%s" $socketDirectory | quote }}
              readOnly: true
              # Otherwise the agent would keep other containers' root file systems mounted after they exit.
              mountPropagation: HostToContainer
      volumes:
        - name: runtime
          hostPath: {path: {{ quote $socketDirectory }}, type: Directory}
{{- end }}
