{{- if include "troupe.takesFissionUploads" . }}
# Fission's CLI finds this by its label, and forwards to the number in targetPort. The URLs that it
# writes into packages name this Service, with no port.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "troupe.name" . }}-storage
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "troupe.labels" . | nindent 4 }}
    application: fission-storage
spec:
  selector:
    {{- include "troupe.nodeSelector" . | nindent 4 }}
    role.troupe/api: "true"
  ports:
    - {name: http, port: 80, targetPort: 8889}

{{- $found := lookup "v1" "Secret" .Release.Namespace "fission-internal-auth" }}
{{- $marks := dig "metadata" "annotations" dict $found }}
{{- $owner := list (get $marks "meta.helm.sh/release-namespace") (get $marks "meta.helm.sh/release-name") }}
{{- $ours := deepEqual $owner (list .Release.Namespace .Release.Name) }}
{{- if and .Values.fissionCli.makeSecret (or $ours (not $found)) }}
---
# The key that Fission's CLI signs uploads with.
apiVersion: v1
kind: Secret
metadata:
  name: fission-internal-auth
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "troupe.labels" . | nindent 4 }}
type: troupe/keys
data: {{- $found.data | default (dict "secret" (randAlphaNum 48 | b64enc)) | toYaml | nindent 2 }}
{{- end }}
{{- end }}
