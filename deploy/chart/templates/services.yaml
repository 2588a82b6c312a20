apiVersion: v1
kind: Service
metadata:
  name: {{ .Values.router.name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "troupe.labels" . | nindent 4 }}
  {{- with .Values.router.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.router.type }}
  selector:
    {{- include "troupe.nodeSelector" . | nindent 4 }}
    role.troupe/router: "true"
  ports:
    {{- if .Values.router.tls.secret }}
    - name: https
      port: 443
    {{- else }}
    - name: http
      port: 80
    {{- end }}
      targetPort: http
      {{- if and .Values.router.nodePort (ne .Values.router.type "ClusterIP") }}
      nodePort: {{ .Values.router.nodePort }}
      {{- end }}
    {{- if not .Values.router.tls.secret }}
    # Serves only the routes that have an Ingress.
    - {name: http-ingress, port: 81, targetPort: ingress}
    {{- end }}
{{- if .Values.router.tls.secret }}
---
# Ingresses name ports 80 and 81. A Service of their own keeps those off a load balancer.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "troupe.ingressService" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "troupe.labels" . | nindent 4 }}
  {{- with .Values.ingress.serviceAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    {{- include "troupe.nodeSelector" . | nindent 4 }}
    role.troupe/router: "true"
  ports:
    - {name: https, appProtocol: https, port: 80, targetPort: http}
    - {name: https-ingress, appProtocol: https, port: 81, targetPort: ingress}
{{- end }}
---
# Sidecars fetch and store archives here.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "troupe.name" . }}-api
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "troupe.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "troupe.nodeSelector" . | nindent 4 }}
    role.troupe/api: "true"
  ports:
    - {name: admin, port: 8889, targetPort: admin}
---
# What functions call. Apart from the routers' Service, so that no load balancer publishes it.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "troupe.name" . }}-functions
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "troupe.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "troupe.nodeSelector" . | nindent 4 }}
    role.troupe/router: "true"
  {{- if and .Values.singleNode (include "troupe.volumeIsExclusive" .) }}
  # No other node could serve the functions whose calls a stopping one waits for.
  publishNotReadyAddresses: true
  {{- end }}
  ports:
    - {name: http, port: 8893, targetPort: functions}
