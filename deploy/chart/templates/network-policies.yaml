{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "troupe.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "troupe.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "troupe.nodeSelector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8888}, {port: 8887}{{ if (.Values.mcp).enabled }}, {port: 8891}{{ end }}]
      {{- with .Values.networkPolicy.routerFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    - ports: [{port: 8890}]
      from:
        - podSelector:
            matchLabels: {{- include "troupe.nodeSelector" . | nindent 14 }}
    {{- $scrapers := .Values.serviceMonitor.enabled | ternary .Values.serviceMonitor.from list }}
    {{- with concat (.Values.networkPolicy.adminFrom | default list) ($scrapers | default list) }}
    - ports: [{port: 8889}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
---
# Sidecars fetch archives from API nodes, and store what a build made. Routers fetch static files.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "troupe.name" . }}-api
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "troupe.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "troupe.nodeSelector" . | nindent 6 }}
      role.troupe/api: "true"
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8889}]
      from:
        - {{ include "troupe.workersPeer" . | fromYaml | toJson }}
        - podSelector:
            matchLabels:
              {{- include "troupe.nodeSelector" . | nindent 14 }}
              role.troupe/router: "true"
---
# Functions call each other, publish, and keep their state through routers.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "troupe.name" . }}-functions
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "troupe.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "troupe.nodeSelector" . | nindent 6 }}
      role.troupe/router: "true"
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8893}]
      from:
        - {{ include "troupe.workersPeer" . | fromYaml | toJson }}
{{- range .Values.namespaces | default .Values.networkPolicy.workerNamespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "troupe.qualifiedName" $ }}-workers
  namespace: {{ quote . }}
  labels: {{- include "troupe.labels" $ | nindent 4 }}
spec: {{- include "troupe.workerPolicy" $ | nindent 2 }}
{{- end }}
{{- end }}
