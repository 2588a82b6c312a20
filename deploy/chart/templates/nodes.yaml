{{- $name := include "troupe.name" . }}
{{- $volume := .Values.persistence }}
{{- $shared := and $volume.enabled (eq $volume.accessMode "ReadWriteMany") }}
{{- $ledger := include "troupe.ledger" . }}
{{- if and (gt (int .Values.api.replicas) 1) (not $shared) (not .Values.singleNode) }}
{{- fail "api.replicas above 1 needs a volume that API nodes can share: enable persistence, with persistence.accessMode=ReadWriteMany" }}
{{- end }}
{{- range $group, $roles := include "troupe.groups" . | fromYaml }}
{{- $own := get $.Values $group | default (dict "replicas" 1) }}
{{- $selector := set (include "troupe.nodeSelector" $ | fromYaml) "troupe/group" $group }}
{{- $uploads := and (has "api" $roles) (include "troupe.takesFissionUploads" $) }}
{{- $queueSecret := and (has "triggers" $roles) $.Values.queue.secret }}
{{- $tlsSecret := and (has "router" $roles) $.Values.router.tls.secret }}
{{- $node := dict "roles" $roles "fissionUploads" $uploads "Values" $.Values "Release" $.Release "Chart" $.Chart }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-{{ $group }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "troupe.labels" . | nindent 4 }}
spec:
  replicas: {{ int $own.replicas }}
  {{- if and (has "api" $roles) (include "troupe.volumeIsExclusive" .) }}
  # A successor would wait for ever: on another machine for the volume, and anywhere for SQLite's file.
  strategy: {type: Recreate}
  {{- else }}
  # All successors start at once, so that callers and Leases seldom move twice.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}
  {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- toYaml $selector | nindent 8 }}
        {{- range $roles }}
        role.troupe/{{ . }}: "true"
        {{- end }}
        {{- if $uploads }}
        application: fission-storage
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}-{{ $group }}
      # Services' own variables, such as ROUTER_PORT, would mingle with the settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.drainDelaySeconds .Values.drainTimeoutSeconds 10 }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- with .Values.spreadOver }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $selector | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
        {{- end }}
      {{- end }}
      containers:
        # Nodes and the CLI look for this name, and for those of the ports.
        - name: node
          image: {{ include "troupe.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          {{- if eq $ledger "sqlite" }}
          # A deleted or evicted pod still drains when its successor starts, which waits for this lock.
          # As a container's first process, flock by itself would ignore SIGTERM meanwhile.
          command:
            - sh
            - -ec
            - |
              trap exit TERM
              exec 9>>/data/ledger.lock
              flock --nonblock 9 || echo "Waiting for the pod that has the ledger open to end" >&2
              flock 9 & wait $!
              exec troupe "$@"
            - sh
          {{- end }}
          args: {{ prepend .Values.extraArgs "serve" | toJson }}
          env: {{- include "troupe.env" $node | nindent 12 }}
          ports:
            {{- if has "router" $roles }}
            - {name: http, containerPort: 8888}
            - {name: ingress, containerPort: 8887}
            - {name: functions, containerPort: 8893}
            {{- if (.Values.mcp).enabled }}
            - {name: mcp, containerPort: 8891}
            {{- end }}
            {{- end }}
            - {name: admin, containerPort: 8889}
            - {name: link, containerPort: 8890}
          # The listeners open once the node has read the cluster, which a large one draws out.
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            # A node with a full disk still serves its routes and its archives.
            httpGet: {path: "/readyz?exclude=disk", port: admin}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- mergeOverwrite (deepCopy .Values.resources) ($own.resources | default dict) | toYaml | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: node, mountPath: /node}
            - {name: link, mountPath: /link, readOnly: true}
            {{- if $tlsSecret }}
            # The whole folder: a file mounted by subPath would miss renewals.
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- if $queueSecret }}
            - {name: queue, mountPath: /queue, readOnly: true}
            {{- end }}
            {{- if eq $ledger "postgresql" }}
            - {name: ledger, mountPath: /ledger, readOnly: true}
            {{- end }}
            {{- if has "api" $roles }}
            - {name: archives, mountPath: /data}
            {{- end }}
      volumes:
        # The data folder. The history of calls in it takes at most 256 MiB.
        - name: node
          emptyDir: {}
        - name: link
          secret: {secretName: {{ include "troupe.linkSecret" . | quote }}}
        {{- with $tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with $queueSecret }}
        - name: queue
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- if eq $ledger "postgresql" }}
        - name: ledger
          secret:
            secretName: {{ quote .Values.ledger.existingSecret }}
            items: [{key: ca.crt, path: ca.crt}]
            optional: true
        {{- end }}
        {{- if has "api" $roles }}
        - name: archives
          {{- if $volume.enabled }}
          persistentVolumeClaim:
            claimName: {{ $volume.existingClaim | default (print $name "-archives") | quote }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-{{ $group }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "troupe.labels" . | nindent 4 }}
spec:
  # Unlike minAvailable, this lets a machine with the only replica be drained.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
{{- end }}
{{- end }}
