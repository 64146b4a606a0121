{{- $models := dict }}
{{- with include "ldls.model" . }}
  {{- if gt (len .) 266668 }}
    {{- fail "extender.model: the file is over 200 kB, more than a Helm release holds; build it into the extender's image and pass --model in extender.extraArgs" }}
  {{- end }}
  {{- $_ := set $models (include "ldls.modelName" (list $ .)) . }}
{{- end }}
{{- /* If the new file is refused, the old pods stay, and they must be able to start again. */}}
{{- range (lookup "v1" "Pod" .Release.Namespace "").items }}
  {{- range .spec.volumes }}
    {{- $name := dig "configMap" "name" "" . }}
    {{- if hasPrefix (printf "%s-model-" (include "ldls.name" $)) $name }}
      {{- with lookup "v1" "ConfigMap" $.Release.Namespace $name }}
        {{- $_ := set $models $name (get .binaryData "policy.onnx") }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range $name, $model := $models }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "ldls.labels" (list $ "scheduler") | nindent 4 }}
immutable: true
binaryData:
  policy.onnx: {{ quote $model }}
{{- end }}
