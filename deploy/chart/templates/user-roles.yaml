{{- if .Values.rbac.userRoles }}
# What the CLI needs to reach a node: for uploads, calls, logs, and waiting for a change.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "troupe.name" . }}-connect
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "troupe.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames:
      - {{ include "troupe.name" . }}-keys
      {{- if include "troupe.takesFissionUploads" . }}
      - fission-internal-auth
      {{- end }}
    verbs: [get]
{{- range .Values.namespaces | default (list "") }}
---
# What it needs in a namespace of functions.
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ empty . | ternary "ClusterRole" "Role" }}
metadata:
  name: {{ include "troupe.qualifiedName" $ }}-edit
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "troupe.labels" $ | nindent 4 }}
rules:
  - apiGroups: [fission.io]
    resources: {{ include "troupe.kinds" $ }}
    verbs: [get, list, watch, create, update, patch, delete]
  # To ask for a rebuild.
  - apiGroups: [fission.io]
    resources: [packages/status]
    verbs: [update, patch]
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, create, update, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
{{- end }}
{{- end }}
