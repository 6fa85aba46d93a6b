{{- if regexMatch `(?mi)^[^#\n]*(password|passphrase|secret|key\.pem|user\.info)["']?\s*=\s*["']` .Values.settings }}
{{- fail "`settings` spells out a secret, which a ConfigMap would show to all. Write { env = NAME } there, and name a Secret in defaults.secretEnv." }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "evenmatch.name" . }}
  labels:
    {{- include "evenmatch.labels" . | nindent 4 }}
data:
  evenmatch.toml: {{ toJson .Values.settings }}
