{{- $name := include "troupe.name" . }}
{{- range $group, $roles := include "troupe.groups" . | fromYaml }}
{{- $account := print $name "-" $group }}
{{- $node := dict "name" $name "roles" $roles "objectsApi" $.Values.objectsApi }}
{{- $_ := include "troupe.nodesMakePolicies" $ | set $node "policies" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "troupe.labels" $ | nindent 4 }}

{{- /* A Role in its own namespace, and one in each served namespace or a ClusterRole for all. */}}
{{- $grants := list (dict "name" $account "namespace" $.Release.Namespace "rules" "troupe.ownRules") }}
{{- range $.Values.namespaces | default (list "") }}
{{- $qualified := print (include "troupe.qualifiedName" $) "-" $group }}
{{- $grants = append $grants (dict "name" $qualified "namespace" . "rules" "troupe.servedRules") }}
{{- end }}
{{- range $grants }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "troupe.labels" $ | nindent 4 }}
rules: {{- include .rules $node | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "troupe.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
