{{- with .Values.restore.file }}
{{- $args := list "restore" (print "/backups/" .) }}
{{- with $.Values.restore.erased }}{{ $args = concat $args (list "--erased" (print "/backups/" .)) }}{{ end }}
{{- $it := dict "root" $ "part" "restore" "backups" true "pod" (dict "restartPolicy" "Never") }}
{{- $_ := set $it "container" (dict "command" (list "evenmatch") "args" $args) }}
apiVersion: batch/v1
kind: Job
metadata:
  # A Job cannot be changed, so each revision of the release has its own.
  name: {{ include "evenmatch.name" $ }}-restore-{{ $.Release.Revision }}
  labels:
    {{- include "evenmatch.selector" $it | nindent 4 }}
spec:
  backoffLimit: 3
  template:
    {{- include "evenmatch.pod" $it | nindent 4 }}
{{- end }}
