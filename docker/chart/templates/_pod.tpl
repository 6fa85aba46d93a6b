{{/* What every object's name starts with. It leaves room for a CronJob's, which takes 52 at most. */}}
{{- define "evenmatch.name" -}}
{{- contains "evenmatch" .Release.Name | ternary .Release.Name (print .Release.Name "-evenmatch") | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{- define "evenmatch.labels" -}}
app.kubernetes.io/name: evenmatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The labels of one part's pods. It takes `root` and `part`, such as "matcher". */}}
{{- define "evenmatch.selector" -}}
{{ include "evenmatch.labels" .root }}
app.kubernetes.io/component: {{ .part }}
{{- end }}

{{- define "evenmatch.backupClaim" -}}
{{- .Values.backup.existingClaim | default (print (include "evenmatch.name" .) "-backups") -}}
{{- end }}

{{/*
A pod's template. It takes `root` and `part`, and what sets the part apart:
  pod        more fields of the pod's spec
  container  more fields of its container
  env        more variables, by name
  backups    whether it mounts the volume of backups
*/}}
{{- define "evenmatch.pod" -}}
{{- $values := .root.Values }}
{{- $own := mergeOverwrite (deepCopy $values.defaults) (deepCopy (get $values .part)) }}
{{- $env := merge (dict "EVENMATCH_CONFIG" "/etc/evenmatch/evenmatch.toml") (.env | default dict) $own.env }}
{{- with $values.brokers }}{{ $_ := set $env "EVENMATCH_BROKERS" . }}{{ end -}}
metadata:
  labels:
    {{- include "evenmatch.selector" . | nindent 4 }}
  annotations:
    # The file is read only at the start, so a change of it must replace the pods.
    checksum/settings: {{ sha256sum $values.settings | quote }}
    {{- with $own.podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- toYaml .pod | nindent 2 }}
  automountServiceAccountToken: false
  enableServiceLinks: false
  serviceAccountName: {{ $own.serviceAccountName | quote }}
  imagePullSecrets: {{ toJson $values.imagePullSecrets }}
  nodeSelector: {{ toJson $own.nodeSelector }}
  tolerations: {{ toJson $own.tolerations }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    # Otherwise each mount would open the earlier backups to the group.
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: {{ .part }}
      image: {{ printf "%s:%v" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      {{- toYaml .container | nindent 6 }}
      env:
        {{- range $name, $value := $env }}
        - {name: {{ quote $name }}, value: {{ quote $value }}}
        {{- end }}
        {{- range $name, $secret := $own.secretEnv }}
        - {name: {{ quote $name }}, valueFrom: {secretKeyRef: {{ toJson $secret }}}}
        {{- end }}
      resources: {{ toJson ($own.resources | default $values.backup.resources) }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: settings, mountPath: /etc/evenmatch, readOnly: true}
        - {name: scratch, mountPath: /tmp}
        {{- if .backups }}
        - {name: backups, mountPath: /backups}
        {{- end }}
        {{- range $number, $secret := $own.secretFiles }}
        - {name: secret-{{ $number }}, mountPath: {{ print "/run/secrets/" $secret | quote }}, readOnly: true}
        {{- end }}
  volumes:
    - {name: settings, configMap: {name: {{ include "evenmatch.name" .root }}}}
    - {name: scratch, emptyDir: {}}
    {{- if .backups }}
    - {name: backups, persistentVolumeClaim: {claimName: {{ include "evenmatch.backupClaim" .root | quote }}}}
    {{- end }}
    {{- range $number, $secret := $own.secretFiles }}
    - {name: secret-{{ $number }}, secret: {secretName: {{ quote $secret }}}}
    {{- end }}
{{- end }}
