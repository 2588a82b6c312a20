{{/* The plurals of Fission's kinds: those of triggers, and all. */}}
{{- define "troupe.triggerKinds" -}}
[httptriggers, timetriggers, kuberneteswatchtriggers, messagequeuetriggers, canaryconfigs]
{{- end }}

{{- define "troupe.kinds" -}}
{{- $triggers := include "troupe.triggerKinds" . | fromYamlArray }}
{{- concat (list "environments" "packages" "functions") $triggers | toJson }}
{{- end }}

{{/* What a node may do in its own namespace. Takes the installation's `name`, and `roles`. */}}
{{- define "troupe.ownRules" -}}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ .name }}-keys]
  verbs: [get, patch]
# To find the other nodes.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
{{- with without .roles "router" "api" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames:
    {{- range . }}
    - {{ $.name }}-{{ . }}
    {{- end }}
  verbs: [get, update]
# Kubernetes cannot limit this verb to a name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
{{- end }}
{{- if has "triggers" .roles }}
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [list, watch, create, patch, delete]
# To keep the place of each timer and watch.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, create, update, delete]
{{- end }}
{{- end }}

{{/* What a node may do in a served namespace. Takes `roles` and `objectsApi`. */}}
{{- define "troupe.servedRules" -}}
- apiGroups: [fission.io]
  resources: {{ include "troupe.kinds" . }}
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [list, watch]
{{- if has "pool" .roles }}
- apiGroups: [fission.io]
  resources: [environments/status, packages/status, functions/status]
  verbs: [patch]
# To record a build and its result.
- apiGroups: [fission.io]
  resources: [packages, packages/status]
  verbs: [update]
# To take Fission's finalizer off a deleted function.
- apiGroups: [fission.io]
  resources: [functions]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [list, watch, create, patch, delete]
{{- end }}
{{- if has "triggers" .roles }}
- apiGroups: [fission.io]
  resources:
    {{- range include "troupe.triggerKinds" . | fromYamlArray }}
    - {{ . }}/status
    {{- end }}
  verbs: [patch]
# For a canary to move its route's weights.
- apiGroups: [fission.io]
  resources: [httptriggers]
  verbs: [update]
# What a KubernetesWatchTrigger can follow.
- apiGroups: [""]
  resources: [pods, services, replicationcontrollers]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch]
{{- end }}
{{- if and .objectsApi (has "api" .roles) }}
- apiGroups: [fission.io]
  resources: {{ include "troupe.kinds" . }}
  verbs: [create, update, patch, delete]
- apiGroups: [fission.io]
  resources:
    {{- range include "troupe.kinds" . | fromYamlArray }}
    - {{ . }}/status
    {{- end }}
  verbs: [get, update, patch]
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [get, create, update, patch, delete]
{{- end }}
{{- end }}
