{{/* The installation's name, short enough to take a suffix. */}}
{{- define "troupe.name" -}}
{{- $name := contains "troupe" .Release.Name | ternary .Release.Name (print .Release.Name "-troupe") }}
{{- $name | trunc 53 | trimSuffix "-" }}
{{- end }}

{{/* For objects outside the release's namespace, where a release of the same name may have some too. */}}
{{- define "troupe.qualifiedName" -}}
{{ include "troupe.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "troupe.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "troupe.labels" -}}
app.kubernetes.io/name: troupe
app.kubernetes.io/instance: {{ include "troupe.name" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The CLI finds nodes by these labels, and so do they each other. */}}
{{- define "troupe.nodeSelector" -}}
app.kubernetes.io/name: troupe
app.kubernetes.io/instance: {{ include "troupe.name" . }}
app.kubernetes.io/component: node
{{- end }}

{{/* The Deployments of nodes: the end of each one's name, and its roles. */}}
{{- define "troupe.groups" -}}
{{- if .Values.singleNode -}}
node: [router, pool, triggers, api]
{{- else -}}
{router: [router], pool: [pool], triggers: [triggers], api: [api]}
{{- end }}
{{- end }}

{{/*
The ledger's back end: postgresql, sqlite, or empty for none. SQLite needs one node, and a volume that
outlives its pod. The parentheses allow for --reuse-values, which leaves out every newer value.
*/}}
{{- define "troupe.ledger" -}}
{{- if (.Values.ledger).existingSecret }}postgresql
{{- else if and .Values.singleNode .Values.persistence.enabled }}sqlite
{{- end }}
{{- end }}

{{/* Not empty if the node that has the volume must stop before its successor starts. */}}
{{- define "troupe.volumeIsExclusive" -}}
{{- $once := and .Values.persistence.enabled (ne .Values.persistence.accessMode "ReadWriteMany") }}
{{- if or $once (eq (include "troupe.ledger" .) "sqlite") }}true{{ end }}
{{- end }}

{{- define "troupe.linkSecret" -}}
{{ .Values.links.existingSecret | default (print (include "troupe.name" .) "-link") }}
{{- end }}

{{/* The Service that Ingresses lead to, always on port 80. */}}
{{- define "troupe.ingressService" -}}
{{ empty .Values.router.tls.secret | ternary .Values.router.name (print (include "troupe.name" .) "-ingress") }}
{{- end }}

{{/* Not empty if a node takes logins. API nodes do so for `troupe token create`. Takes `roles` too. */}}
{{- define "troupe.takesLogins" -}}
{{- if and .Values.authentication.existingSecret (or (has "router" .roles) (has "api" .roles)) }}true{{ end }}
{{- end }}

{{- define "troupe.workerSelector" -}}
troupe/installation: {{ include "troupe.name" . }}
app.kubernetes.io/component: worker
{{- end }}

{{/* The workers of every served namespace, as a NetworkPolicy's peer. */}}
{{- define "troupe.workersPeer" -}}
podSelector:
  matchLabels: {{- include "troupe.workerSelector" . | nindent 4 }}
{{- with .Values.namespaces }}
namespaceSelector:
  matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
{{- else }}
namespaceSelector: {}
{{- end }}
{{- end }}

{{/*
Not empty if Fission's CLI is to upload here. It fails if a second Service has the label, and takes
any pod that has it for the storage, so `auto` leaves the label to whoever has it already. Every
cluster has a Service: seeing none means that Helm cannot look.
*/}}
{{- define "troupe.takesFissionUploads" -}}
{{- $takes := .Values.fissionCli.uploads }}
{{- if eq (toString $takes) "auto" }}
{{- $own := list .Release.Namespace (print (include "troupe.name" .) "-storage") }}
{{- $services := (lookup "v1" "Service" "" "").items }}
{{- $takes = not (empty $services) }}
{{- range $services }}
{{- $isStorage := eq (dig "metadata" "labels" "application" "" .) "fission-storage" }}
{{- if and $isStorage (not (deepEqual $own (list .metadata.namespace .metadata.name))) }}
{{- $takes = false }}
{{- end }}
{{- end }}
{{- end }}
{{- if $takes }}true{{ end }}
{{- end }}

{{/*
The spec of the workers' NetworkPolicy: a runtime or a builder obeys whoever reaches it. No port is
named, since a container chooses its own.
*/}}
{{- define "troupe.workerPolicy" -}}
podSelector:
  matchLabels: {{- include "troupe.workerSelector" . | nindent 4 }}
policyTypes: [Ingress]
ingress:
  - from:
      - podSelector:
          matchLabels: {{- include "troupe.nodeSelector" . | nindent 12 }}
        namespaceSelector:
          matchLabels:
            kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
{{- end }}

{{/* Not empty if the pool node makes that policy, since the chart does not know the namespaces. */}}
{{- define "troupe.nodesMakePolicies" -}}
{{- if and .Values.networkPolicy.enabled (not .Values.namespaces) }}true{{ end }}
{{- end }}
