apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ldls.metadata" (list $ "scheduler") | nindent 2 }}
data:
  ca.crt: {{ toJson .Values.registries.ca }}
  {{- if .Values.scheduler.enabled }}
  {{- $enabled := list }}
  {{- $disabled := list }}
  {{- range $plugin, $weight := .Values.scheduler.pluginWeights }}
    {{- if int $weight }}
      {{- $enabled = append $enabled (dict "name" $plugin "weight" (int $weight)) }}
    {{- else }}
      {{- $disabled = append $disabled (dict "name" $plugin) }}
    {{- end }}
  {{- end }}
  scheduler.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    leaderElection:
      leaderElect: true
      resourceNamespace: {{ .Release.Namespace | quote }}
      resourceName: {{ include "ldls.name" . }}-scheduler
    clientConnection:
      qps: {{ int .Values.scheduler.clientQps }}
      burst: {{ int .Values.scheduler.clientBurst }}
    # The default stops at a sample of a large cluster, which may miss the one warm node.
    percentageOfNodesToScore: 100
    profiles:
      - schedulerName: {{ quote .Values.scheduler.name }}
        plugins:
          score:
            enabled: {{ toJson $enabled }}
            disabled: {{ toJson $disabled }}
        pluginConfig:
          - name: NodeResourcesFit
            args:
              scoringStrategy: {type: {{ .Values.scheduler.resourceStrategy }}}
    # No filter and no bind, so that no failure of the extender can leave a pod unscheduled.
    extenders:
      - urlPrefix: http://127.0.0.1:8888
        prioritizeVerb: prioritize
        weight: {{ int .Values.scheduler.extenderWeight }}
        httpTimeout: {{ .Values.scheduler.extenderTimeout }}
        nodeCacheCapable: true
        ignorable: true
  {{- end }}
