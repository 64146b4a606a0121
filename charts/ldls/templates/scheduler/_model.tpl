{{/*
extender.model as base64, or nothing.

--set-file hands over a binary file intact, but Helm stores values as JSON, which turns each byte that is not
UTF-8 into U+FFFD. A later upgrade that reuses the values therefore brings a damaged copy. That copy still
identifies the ConfigMap holding the real bytes, and they are read back from there.
*/}}
{{- define "ldls.model" -}}
{{- $model := .Values.extender.model -}}
{{- if and $model (ne .Values.extender.policy "ldls") -}}
  {{- fail "extender.model: only extender.policy=ldls reads a policy file; set one or the other" -}}
{{- else if regexMatch "^[[:print:]]+\\.onnx$" $model -}}
  {{- fail "extender.model: this is a file's name; pass its content with --set-file extender.model=FILE" -}}
{{- else if regexMatch "^[A-Za-z0-9+/=\\s]*$" $model -}}
  {{- regexReplaceAll "\\s" $model "" -}}
{{- else if and (eq $model (include "ldls.asStored" $model)) (contains "\ufffd" $model) -}}
  {{- $recovered := "" -}}
  {{- range (lookup "v1" "ConfigMap" .Release.Namespace "").items -}}
    {{- $held := dig "binaryData" "policy.onnx" "" . -}}
    {{- if eq $model (include "ldls.asStored" (b64dec $held)) }}{{ $recovered = $held }}{{ end -}}
  {{- end -}}
  {{- required "extender.model: Helm's stored copy of the policy file is damaged; pass --set-file extender.model=FILE again" $recovered -}}
{{- else -}}
  {{- b64enc $model -}}
{{- end -}}
{{- end -}}

{{- define "ldls.asStored" -}}
{{- (dict "text" . | toJson | fromJson).text -}}
{{- end -}}

{{/* Named by content, so that a new file never reaches the pods of the last revision. Takes (list $ BASE64). */}}
{{- define "ldls.modelName" -}}
{{ include "ldls.name" (first .) }}-model-{{ last . | sha256sum | trunc 10 }}
{{- end -}}
