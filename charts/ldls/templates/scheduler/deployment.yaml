{{- $scheduler := list $ "scheduler" }}
{{- $name := printf "%s-scheduler" (include "ldls.name" .) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ldls.metadata" $scheduler | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  selector:
    matchLabels:
      {{- include "ldls.selector" $scheduler | nindent 6 }}
  # No old pod goes until a new one is ready, so a refused policy file changes nothing.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}
  template:
    metadata:
      labels:
        {{- merge (include "ldls.labels" $scheduler | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        kubectl.kubernetes.io/default-container: extender
        ldls.io/config-checksum: {{ include (print .Template.BasePath "/scheduler/config.yaml") . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: {{ .Values.priorityClassName | default $name | quote }}
      terminationGracePeriodSeconds: 10
      {{- include "ldls.unprivilegedPod" . | nindent 6 }}
      # Separate nodes wherever there are enough. Anti-affinity would block a one-node cluster, and rollouts on two.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "ldls.selector" $scheduler | nindent 14 }}
      containers:
        - {{ include "ldls.extenderContainer" . | indent 10 | trim }}
        {{- if .Values.scheduler.enabled }}
        - name: kube-scheduler
          image: {{ include "ldls.schedulerImage" . | quote }}
          imagePullPolicy: IfNotPresent
          command:
            - kube-scheduler
            - --config=/etc/ldls/config/scheduler.yaml
            # Client certificates are not needed, and looking up their CA takes a role in kube-system.
            - --authentication-skip-lookup
            {{- range .Values.scheduler.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: https, containerPort: 10259}
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            initialDelaySeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson .Values.scheduler.resources }}
          {{- include "ldls.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/ldls/config, readOnly: true}
        {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        # The rest are the extender's, and optional: a missing volume would hold back kube-scheduler too.
        {{- with include "ldls.model" . }}
        - name: model
          configMap: {name: {{ include "ldls.modelName" (list $ .) }}, optional: true}
        {{- end }}
        {{- range $index, $secret := .Values.registries.secrets }}
        - name: secret-{{ $index }}
          secret: {secretName: {{ quote $secret }}, optional: true}
        {{- end }}
        {{- with .Values.registries.registriesYamlSecret }}
        - name: k3s
          secret: {secretName: {{ quote . }}, optional: true}
        {{- end }}
