{{- range $part := list "matcher" "ratings" "form" "allocator" "gateway" }}
{{- $replicas := int (get $.Values $part).replicas }}
{{- if $replicas }}
{{- $it := dict "root" $ "part" $part }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "evenmatch.name" $ }}-{{ $part }}
  labels:
    {{- include "evenmatch.selector" $it | nindent 4 }}
spec:
  replicas: {{ empty $.Values.restore.file | ternary $replicas 0 }}
  # A new process has restored its partitions before an old one is stopped.
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector:
    matchLabels:
      {{- include "evenmatch.selector" $it | nindent 6 }}
  template:
    {{- include "evenmatch.pod" (merge (include "evenmatch.service" $it | fromYaml) $it) | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "evenmatch.name" $ }}-{{ $part }}
  labels:
    {{- include "evenmatch.selector" $it | nindent 4 }}
spec:
  maxUnavailable: 1
  # No pod is ready while Kafka is down, and that must not keep a node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "evenmatch.selector" $it | nindent 6 }}
{{- if eq $part "gateway" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "evenmatch.name" $ }}-gateway
  labels:
    {{- include "evenmatch.selector" $it | nindent 4 }}
spec:
  ports: [{name: http, port: 8080, targetPort: http}]
  selector:
    {{- include "evenmatch.selector" $it | nindent 4 }}
{{- end }}
{{- end }}
{{- end }}
