{{- if .Values.backup.enabled }}
{{- $it := dict "root" . "part" "backup" "backups" true "pod" (dict "restartPolicy" "Never") }}
{{- $_ := set $it "container" (dict "command" (list "sh" "-c" (.Files.Get "backup.sh"))) }}
{{- $_ := set $it "env" (dict "BACKUPS" "/backups" "KEEP_MINUTES" (mul .Values.backup.keepDays 1440)) }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "evenmatch.name" . }}-backup
  labels:
    {{- include "evenmatch.selector" $it | nindent 4 }}
spec:
  schedule: {{ quote .Values.backup.schedule }}
  timeZone: Etc/UTC
  suspend: {{ not (empty .Values.restore.file) }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      # Otherwise one that never starts, as for want of its volume, would hold up all later ones.
      activeDeadlineSeconds: 21600
      template:
        {{- include "evenmatch.pod" $it | nindent 8 }}
{{- if not .Values.backup.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "evenmatch.backupClaim" . }}
  labels:
    {{- include "evenmatch.selector" $it | nindent 4 }}
  annotations:
    # The backups outlive `helm uninstall`.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ quote .Values.backup.size }}}}
  {{- with .Values.backup.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}
