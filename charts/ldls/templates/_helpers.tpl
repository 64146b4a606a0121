{{/* The prefix of every object's name, short enough for the longest suffix. */}}
{{- define "ldls.name" -}}
{{- contains "ldls" .Release.Name | ternary .Release.Name (printf "%s-ldls" .Release.Name) | trunc 45 | trimSuffix "-" -}}
{{- end -}}

{{/* Takes (list $ COMPONENT). */}}
{{- define "ldls.selector" -}}
app.kubernetes.io/name: ldls
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{/* Takes (list $ COMPONENT). */}}
{{- define "ldls.labels" -}}
{{- $ := first . -}}
{{ include "ldls.selector" . }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end -}}

{{/* Name and labels of an object named after its component. Takes (list $ COMPONENT). */}}
{{- define "ldls.clusterMetadata" -}}
name: {{ include "ldls.name" (first .) }}-{{ last . }}
labels:
  {{- include "ldls.labels" . | nindent 2 }}
{{- end -}}

{{/* The same, in the release's namespace. */}}
{{- define "ldls.metadata" -}}
{{ include "ldls.clusterMetadata" . }}
namespace: {{ (first .).Release.Namespace | quote }}
{{- end -}}

{{/* A binding's subjects: the component's service account. Takes (list $ COMPONENT). */}}
{{- define "ldls.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "ldls.name" (first .) }}-{{ last . }}
    namespace: {{ (first .).Release.Namespace | quote }}
{{- end -}}

{{/* Takes (list $ "agent") or (list $ "extender"). */}}
{{- define "ldls.image" -}}
{{- $ := first . -}}
{{- $tag := $.Values.image.tag | default $.Chart.AppVersion | toString -}}
{{- $built := printf "%s/ldls-%s:%s" (trimSuffix "/" $.Values.image.registry) (last .) $tag -}}
image: {{ (get $.Values (last .)).image | default $built | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
{{- end -}}

{{/* Upstream tags are vX.Y.Z; clusters report v1.31.4+k3s1, v1.31.4-eks-2d5f260, v1.31.4-gke.1 or v1.31. */}}
{{- define "ldls.schedulerImage" -}}
{{- $cluster := regexFind "[0-9]+\\.[0-9]+(\\.[0-9]+)?" .Capabilities.KubeVersion.Version | semver -}}
{{- $tag := .Values.scheduler.image.tag | default (printf "v%d.%d.%d" $cluster.Major $cluster.Minor $cluster.Patch) -}}
{{ .Values.scheduler.image.repository }}:{{ $tag }}
{{- end -}}

{{- define "ldls.pullSecrets" -}}
imagePullSecrets:
  {{- range .Values.image.pullSecrets }}
  - name: {{ quote . }}
  {{- else }} []
  {{- end }}
{{- end -}}

{{/* What every pod that runs the extender's image has in common. */}}
{{- define "ldls.unprivilegedPod" -}}
{{ include "ldls.pullSecrets" . }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
affinity: {{ toJson .Values.affinity }}
{{- end -}}

{{- define "ldls.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{/* A container that runs one of the chart's scripts. Takes (list $ SCRIPT ARGUMENT). */}}
{{- define "ldls.scriptContainer" -}}
{{- $ := first . -}}
name: check
{{ include "ldls.image" (list $ "extender") }}
command: [python, -c, {{ $.Files.Get (printf "files/%s" (index . 1)) | toJson }}, {{ last . | quote }}]
terminationMessagePolicy: FallbackToLogsOnError
resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {memory: 512Mi}
{{ include "ldls.containerSecurity" $ }}
{{- end -}}
