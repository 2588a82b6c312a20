{{/*
A node's settings, as variables so that extraArgs can override them. Empty ones are left out.
Both templates take the chart's context with `roles` and `fissionUploads` added.
*/}}
{{- define "troupe.settings" -}}
{{- $ledger := include "troupe.ledger" . }}
{{- $images := list }}
{{- range $from, $to := .Values.runtimeImages }}
{{- $images = append $images (print $from "=" $to) }}
{{- end }}
TROUPE_PLATFORM: cluster
TROUPE_INSTALLATION: {{ include "troupe.name" . }}
TROUPE_OWN_NAMESPACE: {{ .Release.Namespace | quote }}
TROUPE_NAMESPACES: {{ join "," .Values.namespaces | quote }}
TROUPE_ROLES: {{ join "," .roles }}
TROUPE_NODE_NAME: $(POD_NAME)
TROUPE_DATA_DIR: /node/troupe
{{- if has "api" .roles }}
TROUPE_ARCHIVES_DIR: /data/troupe/archives
{{- end }}
TROUPE_LISTEN: ":8888"
TROUPE_INGRESS_LISTEN: ":8887"
TROUPE_ADMIN_LISTEN: ":8889"
{{- if has "router" .roles }}
TROUPE_FUNCTION_LISTEN: ":8893"
{{- end }}
TROUPE_FUNCTION_URL: http://{{ include "troupe.name" . }}-functions.{{ .Release.Namespace }}.svc:8893
{{- if eq $ledger "sqlite" }}
# No links: another node could not share the file.
TROUPE_LEDGER: sqlite
TROUPE_LEDGER_FILE: /data/troupe/ledger.db
{{- else }}
TROUPE_LINK_LISTEN: $(POD_IP):8890
TROUPE_LINK_KEYS: /link
{{- end }}
{{- if eq $ledger "postgresql" }}
# With sslmode=require, libpq checks the server's certificate if this file is there.
PGSSLROOTCERT: /ledger/ca.crt
{{- end }}
TROUPE_ADVERTISE_URL: http://{{ include "troupe.name" . }}-api.{{ .Release.Namespace }}.svc:8889
TROUPE_OBJECTS_API: {{ .Values.objectsApi | ternary "on" "off" | quote }}
{{- if or (has "router" .roles) (has "api" .roles) }}
TROUPE_DRAIN_DELAY: {{ int .Values.drainDelaySeconds }}s
{{- end }}
TROUPE_DRAIN_TIMEOUT: {{ int .Values.drainTimeoutSeconds }}s
TROUPE_LOG_FORMAT: {{ .Values.logs.format | quote }}
{{- if .Values.logs.access }}
TROUPE_ACCESS_LOG: "-"
{{- end }}
TROUPE_ROUTER_SERVICE: {{ include "troupe.ingressService" . | quote }}
TROUPE_INGRESS_CLASS: {{ .Values.ingress.className | quote }}
{{- if and (has "pool" .roles) (include "troupe.nodesMakePolicies" .) }}
TROUPE_WORKER_POLICY: {{ include "troupe.workerPolicy" . | fromYaml | toJson | quote }}
{{- end }}
TROUPE_IMAGE_MAP: {{ join "," $images | quote }}
TROUPE_IMAGE_PULL_POLICY: {{ .Values.image.pullPolicy }}
TROUPE_AGENT_IMAGE: {{ include "troupe.image" . | quote }}
TROUPE_AGENT_PULL_SECRET: {{ join ":" .Values.image.pullSecrets | quote }}
{{- with .Values.sidecarResources }}
TROUPE_AGENT_RESOURCES: {{ toJson . | quote }}
{{- end }}
TROUPE_BUILD_TIMEOUT: {{ .Values.builds.timeout | quote }}
TROUPE_MAX_BUILDS: {{ int .Values.builds.max | quote }}
TROUPE_PRUNE_AFTER: {{ .Values.persistence.pruneAfter | quote }}
{{- if has "triggers" .roles }}
TROUPE_QUEUE_TYPE: {{ .Values.queue.type | quote }}
TROUPE_QUEUE_URL: {{ .Values.queue.url | quote }}
{{- if .Values.queue.secret }}
TROUPE_QUEUE_SECRETS: /queue
{{- end }}
{{- end }}
{{- if has "router" .roles }}
{{- if .Values.router.tls.secret }}
TROUPE_TLS_CERT: /tls/tls.crt
TROUPE_TLS_KEY: /tls/tls.key
{{- end }}
TROUPE_TRUSTED_PROXIES: {{ join "," .Values.router.trustedProxies | quote }}
{{- with .Values.router.maxBodyBytes }}
TROUPE_MAX_BODY_BYTES: {{ int64 . | quote }}
{{- end }}
{{- if (.Values.mcp).enabled }}
TROUPE_MCP_LISTEN: ":8891"
{{- if .Values.mcp.allowInsecure }}
MCP_ALLOW_INSECURE: "true"
{{- end }}
{{- end }}
{{- end }}
{{- if include "troupe.takesLogins" . }}
TROUPE_AUTH_PATH: {{ .Values.authentication.path | quote }}
TROUPE_AUTH_EXPIRY: {{ .Values.authentication.expiry | quote }}
TROUPE_AUTH_ISSUER: {{ .Values.authentication.issuer | quote }}
{{- end }}
{{- with .Values.openTelemetry }}
{{- if .otlpCollectorEndpoint }}
OTEL_EXPORTER_OTLP_ENDPOINT: {{ .otlpCollectorEndpoint | quote }}
OTEL_EXPORTER_OTLP_PROTOCOL: {{ .otlpProtocol | quote }}
OTEL_EXPORTER_OTLP_INSECURE: {{ .otlpInsecure | quote }}
OTEL_EXPORTER_OTLP_HEADERS: {{ .otlpHeaders | quote }}
OTEL_TRACES_SAMPLER: {{ .tracesSampler | quote }}
OTEL_TRACES_SAMPLER_ARG: {{ .tracesSamplingRate | quote }}
OTEL_PROPAGATORS: {{ .propagators | quote }}
OTEL_RESOURCE_ATTRIBUTES: k8s.namespace.name={{ $.Release.Namespace }},k8s.pod.name=$(POD_NAME)
{{- end }}
{{- end }}
{{- with .Values.roundTripper }}
ROUTER_ROUND_TRIP_TIMEOUT: {{ .timeout | quote }}
ROUTER_ROUNDTRIP_TIMEOUT_EXPONENT: {{ include "troupe.count" .timeoutExponent }}
ROUTER_ROUND_TRIP_MAX_RETRIES: {{ include "troupe.count" .maxRetries }}
ROUTER_SVC_ADDRESS_MAX_RETRIES: {{ include "troupe.count" .svcAddressMaxRetries }}
ROUTER_SVC_ADDRESS_UPDATE_TIMEOUT: {{ .svcAddressUpdateTimeout | quote }}
ROUTER_ROUND_TRIP_KEEP_ALIVE_TIME: {{ .keepAliveTime | quote }}
ROUTER_ROUND_TRIP_DISABLE_KEEP_ALIVE: {{ .disableKeepAlive | quote }}
ROUTER_ROUND_TRIP_MAX_IDLE_CONNS_PER_HOST: {{ include "troupe.count" .maxIdleConnsPerHost }}
{{- end }}
{{- end }}

{{/* Helm reads a file's numbers as floats, and would print a million as 1e+06. */}}
{{- define "troupe.count" -}}
{{ with . }}{{ int64 . | quote }}{{ end }}
{{- end }}

{{- define "troupe.env" -}}
{{- $settings := include "troupe.settings" . | fromYaml }}
{{- /* Variables, and their keys in Fission's Secrets. */}}
{{- $signing := dict "FISSION_INTERNAL_AUTH_SECRET" "secret" "FISSION_INTERNAL_AUTH_SECRET_OLD" "oldSecret" }}
{{- $login := dict "AUTH_USERNAME" "username" "AUTH_PASSWORD" "password" "JWT_SIGNING_KEY" "jwtSigningKey" }}
{{- $takesLedgerUrl := eq (include "troupe.ledger" .) "postgresql" }}
{{- range .Values.extraEnv }}
{{- $takesLedgerUrl = and $takesLedgerUrl (ne .name "TROUPE_LEDGER") }}
{{- $settings = omit $settings .name }}
{{- $signing = omit $signing .name }}
{{- $login = omit $login .name }}
{{- end -}}
- name: POD_IP
  valueFrom: {fieldRef: {fieldPath: status.podIP}}
- name: POD_NAME
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
{{- if $takesLedgerUrl }}
{{- with .Values.ledger }}
- name: TROUPE_LEDGER
  valueFrom: {secretKeyRef: {name: {{ quote .existingSecret }}, key: {{ .urlKey | default "url" | quote }}}}
{{- end }}
{{- end }}
{{- if .fissionUploads }}
# Optional, since another release may take the Secret away. The node then refuses those uploads.
{{- range $name, $key := $signing }}
- name: {{ $name }}
  valueFrom: {secretKeyRef: {name: fission-internal-auth, key: {{ $key }}, optional: true}}
{{- end }}
{{- end }}
{{- if include "troupe.takesLogins" . }}
# Not optional: without them a router would serve everyone.
{{- range $name, $key := $login }}
- name: {{ $name }}
  valueFrom: {secretKeyRef: {name: {{ quote $.Values.authentication.existingSecret }}, key: {{ $key }}}}
{{- end }}
{{- else if and (.Values.mcp).enabled .Values.mcp.existingSecret (has "router" .roles) $login.JWT_SIGNING_KEY }}
- name: JWT_SIGNING_KEY
  valueFrom: {secretKeyRef: {name: {{ quote .Values.mcp.existingSecret }}, key: jwtSigningKey}}
{{- end }}
{{- range $name, $value := $settings }}
{{- if $value }}
- {name: {{ $name }}, value: {{ quote $value }}}
{{- end }}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}
