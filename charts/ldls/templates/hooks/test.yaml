{{- $test := list $ "test" }}
{{- $service := printf "%s-scheduler" (include "ldls.name" .) }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "ldls.metadata" $test | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  schedulerName: {{ .Values.scheduler.enabled | ternary .Values.scheduler.name "default-scheduler" | quote }}
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "ldls.unprivilegedPod" . | nindent 2 }}
  containers:
    - {{ include "ldls.scriptContainer" (list $ "check_wiring.py" $service) | indent 6 | trim }}
      env:
        - {name: EXPECT_AGENTS, value: {{ .Values.agent.enabled | ternary "1" "" | quote }}}
