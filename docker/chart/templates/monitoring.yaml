{{- if .Values.monitoring.enabled }}
{{- $labels := merge (include "evenmatch.labels" . | fromYaml) .Values.monitoring.labels }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "evenmatch.name" . }}
  labels: {{ toJson $labels }}
spec:
  podMetricsEndpoints: [{port: metrics}]
  selector:
    matchLabels:
      {{- include "evenmatch.labels" . | nindent 6 }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "evenmatch.name" . }}
  labels: {{ toJson $labels }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
