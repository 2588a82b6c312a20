{{- /* With --reuse-values, an older release has no `mcp` at all. */}}
{{- if (.Values.mcp).enabled }}
{{- if gt (list .Values.mcp.existingSecret .Values.authentication.existingSecret | compact | uniq | len) 1 }}
{{- fail "a router has one signing key: with authentication.existingSecret, leave mcp.existingSecret empty" }}
{{- end }}
# Apart from the routers' Service, so that a load balancer for routes does not publish the tools.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "troupe.name" . }}-mcp
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "troupe.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "troupe.nodeSelector" . | nindent 4 }}
    role.troupe/router: "true"
  ports:
    - name: mcp
      appProtocol: {{ empty .Values.router.tls.secret | ternary "http" "https" }}
      port: {{ int .Values.mcp.port }}
      targetPort: mcp
{{- end }}
