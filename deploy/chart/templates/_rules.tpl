{{/* The plurals of Fission's kinds: those of triggers, and all. */}}
{{- define "troupe.triggerKinds" -}}
[httptriggers, timetriggers, kuberneteswatchtriggers, messagequeuetriggers, canaryconfigs]
{{- end }}

{{- define "troupe.kinds" -}}
{{- $triggers := include "troupe.triggerKinds" . | fromYamlArray }}
{{- concat (list "environments" "packages" "functions" "functionversions" "functionaliases") $triggers | toJson }}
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

{{/* What a node may do in a served namespace. Takes `roles`, `objectsApi` and `policies`. */}}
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
# To take Fission's finalizer off a deleted function, and to roll one back.
- apiGroups: [fission.io]
  resources: [functions]
  verbs: [patch, update]
# To keep each function's versions, and to remove what a deleted one leaves.
- apiGroups: [fission.io]
  resources: [functionversions, packages]
  verbs: [create, update, delete]
- apiGroups: [fission.io]
  resources: [functionaliases]
  verbs: [delete]
- apiGroups: [fission.io]
  resources: [functionaliases/status]
  verbs: [update]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
# For workers' memory and CPU.
- apiGroups: [metrics.k8s.io]
  resources: [pods]
  verbs: [list]
# For functions' volumes.
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [create]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [list, watch, create, patch, delete]
{{- if .policies }}
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [list, watch, create, patch]
{{- end }}
{{- end }}
{{- if has "triggers" .roles }}
- apiGroups: [fission.io]
  resources:
    {{- range include "troupe.triggerKinds" . | fromYamlArray }}
    - {{ . }}/status
    {{- end }}
  verbs: [patch]
# For a canary to move its weights. Without the CRD of versions, a package holds those.
- apiGroups: [fission.io]
  resources: [httptriggers, functionaliases, functionversions, packages]
  verbs: [update]
# What a KubernetesWatchTrigger can follow.
- apiGroups: [""]
  resources: [pods, services, replicationcontrollers]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch]
{{- end }}
{{- if has "api" .roles }}
# To ask for a rollback. A version from before its CRD was installed is a package.
- apiGroups: [fission.io]
  resources: [functionversions, packages]
  verbs: [update]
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
