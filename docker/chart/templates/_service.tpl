{{/* What sets a service's pods apart, as the `pod`, `container` and `env` of "evenmatch.pod". */}}
{{- define "evenmatch.service" -}}
pod:
  # A service takes up to 15 seconds to finish its transaction and leave its group.
  terminationGracePeriodSeconds: 30
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "evenmatch.selector" . | nindent 10 }}
container:
  command: [evenmatch]
  args: [run, {{ .part }}]
  ports:
    - {name: metrics, containerPort: 9400}
    {{- if eq .part "gateway" }}
    - {name: http, containerPort: 8080}
    {{- end }}
  # A gateway migrates its database before it opens the port, so a start gets half an hour.
  startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 360}
  livenessProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 30, timeoutSeconds: 10}
  readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 5, timeoutSeconds: 5}
  {{- if eq .part "gateway" }}
  # It goes on answering until every node has heard that it is leaving.
  lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
  {{- end }}
env:
  EVENMATCH_LOG_LEVEL: {{ .root.Values.logLevel }}
  EVENMATCH_HTTP_HOST: 0.0.0.0
  EVENMATCH_HTTP_PORT: "9400"
  {{- if eq .part "gateway" }}
  EVENMATCH_GATEWAY_HOST: 0.0.0.0
  EVENMATCH_GATEWAY_PORT: "8080"
  {{- end }}
{{- end }}
