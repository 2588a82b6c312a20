openapi: 3.1.0
info:
  title: Troupe's admin endpoint
  version: "1"
  description: |
    What a node's admin listener serves beside the objects and archives of api.md. admin.md is the guide.

    `/admin/call/{namespace}/{name}`, with any method and any further path, calls that function. It takes
    any token that may act in that namespace. Its request and answer are the function's own, so it has no
    entry under `paths`.
    Nor has `POST /admin/load/{namespace}/{name}`, which gets a worker as a call would and then answers
    204, or fails as that call would.

    Fission's `/v1/async/dlq/list`, `show`, `redrive` and `purge` are the same as those below `/admin/dlq`.

    Fields that end in `Ms` are milliseconds. An error is a call that the platform failed, or that the
    function answered with 500 or more. A caller who hung up is no error.
servers:
  - url: http://127.0.0.1:8889
security:
  - adminToken: []
  - sessionToken: []
  - apiToken: []

paths:
  /admin/overview:
    get:
      operationId: getOverview
      summary: Counts for the whole installation, and its last seconds
      parameters:
        - name: seconds
          in: query
          description: The length of `history`
          schema: {type: integer, minimum: 1, maximum: 300, default: 60}
      responses:
        "200":
          description: The overview
          content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/history:
    get:
      operationId: getHistory
      summary: The calls of up to 7 days, for the whole installation or for one function
      parameters:
        - name: seconds
          in: query
          description: How far it reaches back
          schema: {type: integer, minimum: 1, maximum: 604800, default: 3600}
        - name: namespace
          in: query
          description: With `name`, a function
          schema: {type: string}
        - {name: name, in: query, schema: {type: string}}
        - name: limit
          in: query
          description: The length of `failures`
          schema: {type: integer, minimum: 1, maximum: 10000, default: 100}
      responses:
        "200":
          description: The history
          content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/functions:
    get:
      operationId: listFunctions
      summary: Functions, with their state and figures from all nodes
      parameters:
        - name: state
          in: query
          explode: false
          schema: {type: array, items: {$ref: "#/components/schemas/FunctionState"}}
        - name: sort
          in: query
          description: "`attention` puts those in trouble first, then those with waiting calls, then goes by recent calls and by name"
          schema: {type: string, enum: [attention, name, calls, errors, latency], default: attention}
        - $ref: "#/components/parameters/window"
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: A page of functions
          content: {application/json: {schema: {$ref: "#/components/schemas/FunctionList"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/functions/{namespace}/{name}:
    parameters:
      - $ref: "#/components/parameters/objectNamespace"
      - $ref: "#/components/parameters/objectName"
    get:
      operationId: getFunction
      summary: All that the nodes know of one function
      parameters:
        - $ref: "#/components/parameters/window"
      responses:
        "200":
          description: The function
          content: {application/json: {schema: {$ref: "#/components/schemas/Function"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/functions/{namespace}/{name}/recycle:
    parameters:
      - $ref: "#/components/parameters/objectNamespace"
      - $ref: "#/components/parameters/objectName"
    post:
      operationId: recycleFunction
      summary: Stop the function's workers once their calls end, and end a back-off after failed loads
      responses:
        "200":
          description: It has begun
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [workers]
                properties:
                  workers: {type: integer, description: Those that will stop}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/functions/{namespace}/{name}/versions:
    parameters:
      - $ref: "#/components/parameters/objectNamespace"
      - $ref: "#/components/parameters/objectName"
    get:
      operationId: listVersions
      summary: The function's versions, newest first. Refused on a cluster without their CRD
      responses:
        "200":
          description: The versions
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [versions]
                properties:
                  versions: {type: array, items: {$ref: "#/components/schemas/Version"}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/functions/{namespace}/{name}/release:
    parameters:
      - $ref: "#/components/parameters/objectNamespace"
      - $ref: "#/components/parameters/objectName"
    get:
      operationId: getRelease
      summary: How far the stored function has come on its way to serving calls
      parameters:
        - name: wait
          in: query
          description: First wait, for about 10 s at most, until nothing is under way and every ready node agrees
          schema: {type: boolean, default: false}
      responses:
        "200":
          description: The release
          content: {application/json: {schema: {$ref: "#/components/schemas/Release"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/functions/{namespace}/{name}/rollback:
    parameters:
      - $ref: "#/components/parameters/objectNamespace"
      - $ref: "#/components/parameters/objectName"
    post:
      operationId: rollBackFunction
      summary: Give the function an earlier version's code and settings. Its `release` tells when they are live
      parameters:
        - name: to
          in: query
          description: A version, as `orders-v3`, `v3` or `3`. By default the one before
          schema: {type: string}
      responses:
        "200":
          description: It has begun
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [to]
                properties:
                  to: {type: string, description: The version that it goes back to}
                  warning: {type: string, description: Only if that was made for another runtime image}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/routes:
    get:
      operationId: listRoutes
      summary: Routes that are not served, and then the others in the order in which they match
      description: A prefix is listed twice if its own path has another place in the order than the paths below it
      parameters:
        - $ref: "#/components/parameters/function"
        - $ref: "#/components/parameters/namespace"
        - name: search
          in: query
          description: A part of `NAMESPACE/NAME`, the host and path, the methods, a function or the message
          schema: {type: string}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: A page of routes
          content: {application/json: {schema: {$ref: "#/components/schemas/RouteList"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/routes/match:
    get:
      operationId: matchRoute
      summary: The route that a request would take. Nothing is called
      parameters:
        - name: url
          in: query
          description: A path, or a URL with or without its scheme
          schema: {type: string, default: /}
        - name: method
          in: query
          schema: {type: string, enum: [GET, HEAD, POST, PUT, PATCH, DELETE, CONNECT, OPTIONS, TRACE], default: GET}
      responses:
        "200":
          description: The route, or why there is none
          content: {application/json: {schema: {$ref: "#/components/schemas/RouteMatch"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/triggers:
    get:
      operationId: listTriggers
      summary: Timers, watches and queue triggers
      parameters:
        - name: kind
          in: query
          explode: false
          schema: {type: array, items: {$ref: "#/components/schemas/TriggerKind"}}
        - $ref: "#/components/parameters/function"
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: A page of triggers
          content: {application/json: {schema: {$ref: "#/components/schemas/TriggerList"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/backlogs:
    get:
      operationId: listBacklogs
      summary: Each function's stored calls, in figures. It also answers with no ledger, or one that is down
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/function"
      responses:
        "200":
          description: The backlogs
          content: {application/json: {schema: {$ref: "#/components/schemas/BacklogList"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/stored-calls/list:
    get:
      operationId: listStoredCalls
      summary: Stored calls by function, then by state, oldest or soonest first
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/function"
        - name: state
          in: query
          description: By default any
          schema: {$ref: "#/components/schemas/CallState"}
        - $ref: "#/components/parameters/callLimit"
        - $ref: "#/components/parameters/pageToken"
      responses:
        "200":
          description: A page of calls
          content: {application/json: {schema: {$ref: "#/components/schemas/StoredCallList"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/stored-calls/show:
    get:
      operationId: getStoredCall
      summary: One stored call, with its request and its last answer
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/callId"
      responses:
        "200":
          description: The call
          content: {application/json: {schema: {$ref: "#/components/schemas/StoredCall"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/stored-calls/cancel:
    post:
      operationId: cancelStoredCalls
      summary: Cancel calls that have not ended. An attempt that is under way runs on, and none follows it
      parameters:
        - $ref: "#/components/parameters/selectionNamespace"
      requestBody: {$ref: "#/components/requestBodies/Selection"}
      responses:
        "200": {$ref: "#/components/responses/Count"}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/dlq/list:
    get:
      operationId: listDeadLetters
      summary: The stored calls whose state is `dead`
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/function"
        - $ref: "#/components/parameters/callLimit"
        - $ref: "#/components/parameters/pageToken"
      responses:
        "200":
          description: A page of dead letters
          content: {application/json: {schema: {$ref: "#/components/schemas/StoredCallList"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/dlq/show:
    get:
      operationId: getDeadLetter
      summary: One dead letter, with its request and its last answer
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/callId"
      responses:
        "200":
          description: The dead letter
          content: {application/json: {schema: {$ref: "#/components/schemas/StoredCall"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/dlq/redrive:
    post:
      operationId: redriveDeadLetters
      summary: Have dead letters wait again, with the same ids and no attempts
      parameters:
        - $ref: "#/components/parameters/selectionNamespace"
      requestBody: {$ref: "#/components/requestBodies/Selection"}
      responses:
        "200": {$ref: "#/components/responses/Count"}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/dlq/purge:
    post:
      operationId: purgeDeadLetters
      summary: Delete dead letters. With no body, all those of the namespace
      parameters:
        - $ref: "#/components/parameters/selectionNamespace"
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Selection"}}}
      responses:
        "200": {$ref: "#/components/responses/Count"}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/keys/list:
    get:
      operationId: listKeys
      summary: A function's keys, in the order of their bytes
      parameters:
        - $ref: "#/components/parameters/ownNamespace"
        - $ref: "#/components/parameters/keyedFunction"
        - $ref: "#/components/parameters/prefix"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/callLimit"
      responses:
        "200":
          description: A page of keys
          content: {application/json: {schema: {$ref: "#/components/schemas/KeyList"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/keys/show:
    get:
      operationId: getKey
      summary: One key, with a page of its fields
      description: A session needs the right to read state
      parameters:
        - $ref: "#/components/parameters/ownNamespace"
        - $ref: "#/components/parameters/keyedFunction"
        - name: key
          in: query
          required: true
          schema: {type: string}
        - name: field
          in: query
          description: Only this one
          schema: {type: string}
        - $ref: "#/components/parameters/prefix"
        - $ref: "#/components/parameters/after"
        - name: limit
          in: query
          description: A page also ends after about 1 MiB
          schema: {type: integer, minimum: 1, maximum: 1000, default: 1000}
      responses:
        "200":
          description: The key
          content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/keys/holdings:
    get:
      operationId: getHoldings
      summary: Whether a function has state, which `fn delete` asks before it deletes
      parameters:
        - $ref: "#/components/parameters/ownNamespace"
        - $ref: "#/components/parameters/keyedFunction"
      responses:
        "200":
          description: What it has
          content: {application/json: {schema: {$ref: "#/components/schemas/Holdings"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/keys/delete:
    post:
      operationId: deleteKeys
      summary: Delete keys with their alarms, or runs with their histories
      security: [{adminToken: []}, {apiToken: []}]
      parameters:
        - $ref: "#/components/parameters/ownNamespace"
        - $ref: "#/components/parameters/keyedFunction"
        - name: key
          in: query
          description: A key, or a run's id. Required without `all`
          schema: {type: string}
        - name: all
          in: query
          description: All of the function's
          schema: {type: boolean, default: false}
      responses:
        "200": {$ref: "#/components/responses/Count"}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/runs/list:
    get:
      operationId: listRuns
      summary: Runs by workflow, then by state, oldest or soonest first
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/function"
        - name: state
          in: query
          description: By default any
          schema: {$ref: "#/components/schemas/RunState"}
        - $ref: "#/components/parameters/callLimit"
        - $ref: "#/components/parameters/pageToken"
      responses:
        "200":
          description: A page of runs
          content: {application/json: {schema: {$ref: "#/components/schemas/RunList"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/runs/show:
    get:
      operationId: getRun
      summary: One run, with its history
      parameters:
        - $ref: "#/components/parameters/ownNamespace"
        - $ref: "#/components/parameters/runId"
        - $ref: "#/components/parameters/workflow"
      responses:
        "200":
          description: The run
          content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/runs/signal:
    post:
      operationId: signalRun
      summary: Send a run a signal. 409 if it has succeeded or was cancelled
      parameters:
        - $ref: "#/components/parameters/ownNamespace"
        - $ref: "#/components/parameters/runId"
        - $ref: "#/components/parameters/workflow"
        - name: signal
          in: query
          required: true
          description: Its name, of up to 256 bytes
          schema: {type: string}
      requestBody:
        description: The signal's value. Without a body it is null
        content: {application/json: {schema: {}}}
      responses:
        "200": {$ref: "#/components/responses/Run"}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/runs/cancel:
    post:
      operationId: cancelRun
      summary: Have a run clean up and end. 409 if it has succeeded or failed
      parameters:
        - $ref: "#/components/parameters/ownNamespace"
        - $ref: "#/components/parameters/runId"
        - $ref: "#/components/parameters/workflow"
        - name: force
          in: query
          description: End it without running its code again
          schema: {type: boolean, default: false}
      responses:
        "200": {$ref: "#/components/responses/Run"}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/runs/retry:
    post:
      operationId: retryRun
      summary: Resume a failed run. 409 for any other
      parameters:
        - $ref: "#/components/parameters/ownNamespace"
        - $ref: "#/components/parameters/runId"
        - $ref: "#/components/parameters/workflow"
        - name: latest
          in: query
          description: On the live version instead of its own
          schema: {type: boolean, default: false}
      responses:
        "200": {$ref: "#/components/responses/Run"}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/ledger/export:
    get:
      operationId: exportLedger
      summary: What the ledger holds, for `troupe dump`
      security: [{adminToken: []}, {apiToken: []}]
      parameters:
        - $ref: "#/components/parameters/namespace"
      responses:
        "200":
          description: One object on each line
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/LedgerRecord"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/ledger/import:
    post:
      operationId: importLedger
      summary: Bring in an export, for `troupe restore`. Calls whose ids exist are skipped
      security: [{adminToken: []}, {apiToken: []}]
      parameters:
        - $ref: "#/components/parameters/namespace"
      requestBody:
        content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/LedgerRecord"}}}
      responses:
        "200": {$ref: "#/components/responses/Count"}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/pools:
    get:
      operationId: listPools
      summary: Pools of generic workers
      parameters:
        - $ref: "#/components/parameters/namespace"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: A page of pools
          content: {application/json: {schema: {$ref: "#/components/schemas/PoolList"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/actors:
    get:
      operationId: listActors
      summary: The supervision tree, each parent before its children
      parameters:
        - $ref: "#/components/parameters/nodeOrAll"
        - name: kind
          in: query
          explode: false
          schema: {type: array, items: {type: string}}
        - name: name
          in: query
          explode: false
          schema: {type: array, items: {type: string}}
        - name: parent
          in: query
          description: Only the children of the actor of this kind
          schema: {type: string}
        - name: depth
          in: query
          description: The levels below the supervisor
          schema: {type: integer, minimum: 0}
        - name: namespace
          in: query
          description: Only the actors of its environments, functions and triggers
          schema: {type: string}
        - name: search
          in: query
          description: A part of `KIND NAME`, or of the node's name
          schema: {type: string}
        - name: state
          in: query
          description: Also give the `values` of each `key` whose state is small. A session needs the right to read state
          schema: {type: boolean, default: false}
        - name: limit
          in: query
          description: 0 is all
          schema: {type: integer, minimum: 0, default: 0}
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: A page of actors
          content: {application/json: {schema: {$ref: "#/components/schemas/ActorList"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/actors/restart:
    post:
      operationId: restartActor
      summary: Kill an actor, for its parent to start again
      parameters:
        - name: kind
          in: query
          required: true
          description: Any but `supervisor`
          schema: {type: string}
        - name: name
          in: query
          description: By default the same as `kind`
          schema: {type: string}
        - $ref: "#/components/parameters/node"
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/installation:
    get:
      operationId: getInstallation
      summary: What the installation serves
      responses:
        "200":
          description: The installation
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [namespaces, routerUrl]
                properties:
                  namespaces: {type: array, unevaluatedItems: {type: string}, description: Empty for all}
                  routerUrl: {type: string, description: "Where routes are served, as the node itself would reach them"}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/runtime:
    get:
      operationId: checkRuntime
      summary: Whether an image's name gets the runtime that it states
      parameters:
        - name: image
          in: query
          description: As in an environment's `spec.runtime.image`
          schema: {type: string}
      responses:
        "200":
          description: The verdict
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [remark]
                properties:
                  remark:
                    type: string
                    description: Empty unless the image would be refused, or may run another version
        default: {$ref: "#/components/responses/Refusal"}

  /admin/nodes:
    get:
      operationId: listNodes
      summary: Every node, as it sees itself
      parameters:
        - name: node
          in: query
          description: Only this one
          schema: {type: string}
      responses:
        "200":
          description: The nodes
          content: {application/json: {schema: {$ref: "#/components/schemas/NodeList"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/nodes/drain:
    post:
      operationId: drainNode
      summary: Have a node finish its calls, hand over its roles and exit, as on SIGTERM
      parameters:
        - $ref: "#/components/parameters/node"
      responses:
        "202":
          description: It has begun
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [node]
                properties:
                  node: {type: string}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/nodes/restart:
    post:
      operationId: restartNode
      summary: Hand the listeners to a new process, as `troupe restart` does. Refused on a cluster
      description: If the new process fails to start, the answer is a refusal and the old one goes on serving
      responses:
        "200":
          description: The new process serves
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [node, pid]
                properties:
                  node: {type: string}
                  pid: {type: integer, description: Of the new process}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/nodes/log-level:
    post:
      operationId: setLogLevel
      summary: Set what a node logs, until it restarts
      parameters:
        - name: level
          in: query
          required: true
          schema: {$ref: "#/components/schemas/LogLevel"}
        - $ref: "#/components/parameters/nodeOrAll"
      responses:
        "200":
          description: The nodes that have the level now
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [nodes, gaps]
                properties:
                  nodes: {type: array, items: {type: string}}
                  gaps: {$ref: "#/components/schemas/Gaps"}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/logs/{namespace}/{name}:
    parameters:
      - $ref: "#/components/parameters/objectNamespace"
      - $ref: "#/components/parameters/objectName"
    get:
      operationId: getFunctionLog
      summary: What a function's workers wrote to standard output and error
      parameters:
        - name: tail
          in: query
          description: Only the newest of the lines that pass the filters; 0 is all
          schema: {type: integer, minimum: 0, default: 0}
        - name: after
          in: query
          description: Only lines with a higher `sequence`
          schema: {type: integer, minimum: 0}
        - name: since
          in: query
          description: An age such as `90m` or `2d`, or a time such as `2026-03-01T08:00:00Z`
          schema: {type: string}
        - name: grep
          in: query
          description: A regular expression in RE2's syntax, which a part of `text` must match
          schema: {type: string}
        - name: requestId
          in: query
          description: Only the lines of that call
          schema: {type: string}
        - name: level
          in: query
          description: Only lines that have this `level` or a higher one
          schema: {$ref: "#/components/schemas/LogLevel"}
        - name: worker
          in: query
          schema: {type: string}
        - $ref: "#/components/parameters/follow"
      responses:
        "200":
          description: One object on each line
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/LogLine"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/builds/{namespace}/{name}:
    parameters:
      - $ref: "#/components/parameters/objectNamespace"
      - $ref: "#/components/parameters/objectName"
    get:
      operationId: getBuildLog
      summary: The log of a package's latest build. When followed, it ends with the build
      parameters:
        - $ref: "#/components/parameters/follow"
      responses:
        "200":
          description: One object on each line. Those of a build that has ended have only `text`
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/LogLine"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/sync:
    get:
      operationId: awaitChange
      summary: Wait until every ready node has acted on a write to Kubernetes, and any new version has loaded or failed
      parameters:
        - name: kind
          in: query
          required: true
          description: A plural, such as `functions`
          schema: {type: string}
        - {name: namespace, in: query, schema: {type: string}}
        - {name: name, in: query, schema: {type: string}}
        - name: version
          in: query
          description: The `resourceVersion`, or 0 for the object's removal
          schema: {type: integer, minimum: 0}
        - name: node
          in: query
          description: Wait only for this one
          schema: {type: string}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Refusal"}

  /metrics:
    get:
      operationId: getMetrics
      summary: This node's own figures, for Prometheus
      description: Only a browser that names the node by anything but an address or `localhost` needs a token.
      security: [{}, {adminToken: []}]
      responses:
        "200":
          description: Prometheus' text format 0.0.4
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Refusal"}

  /v1/console-session:
    post:
      operationId: createSession
      summary: Make a session token
      security:
        - adminToken: []
      parameters:
        - name: seconds
          in: query
          description: How long it is good for
          schema: {type: integer, minimum: 1, maximum: 604800, default: 43200}
        - name: state
          in: query
          description: Give it the right to read the data of keys and runs
          schema: {type: boolean, default: false}
      responses:
        "200":
          description: The session
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [token, expires]
                properties:
                  token: {type: string}
                  expires: {type: string, format: date-time}
        default: {$ref: "#/components/responses/Refusal"}

components:
  securitySchemes:
    adminToken:
      type: http
      scheme: bearer
      description: From `admin-token` in the data folder, or on a cluster from the keys Secret
    sessionToken:
      type: http
      scheme: bearer
      description: From `/v1/console-session`. It is good only below `/admin` and `/fission-function`
    apiToken:
      type: http
      scheme: bearer
      description: |
        From `troupe apitoken create`. It gets 401 once it has expired or is revoked. A read-only token gets
        403 for any POST, and for `ledger/export`. A token for one namespace gets 403 except for `installation`,
        `runtime`, the paths that name its namespace, and `functions`, `routes`, `triggers`, `history`, `sync`,
        `backlogs`, `stored-calls`, `dlq`, `keys`, `runs` and `ledger` with that `namespace`

  parameters:
    objectNamespace: {name: namespace, in: path, required: true, schema: {type: string}}
    objectName: {name: name, in: path, required: true, schema: {type: string}}
    namespace:
      name: namespace
      in: query
      description: By default all
      schema: {type: string}
    function:
      name: function
      in: query
      description: Only those that call the function of this name
      schema: {type: string}
    search:
      name: search
      in: query
      description: A part of `NAMESPACE/NAME`, of a function's environment, state, version, reason or message, or of a trigger's source or function
      schema: {type: string}
    limit:
      name: limit
      in: query
      description: 0 is all
      schema: {type: integer, minimum: 0, default: 500}
    offset:
      name: offset
      in: query
      schema: {type: integer, minimum: 0, default: 0}
    window:
      name: window
      in: query
      description: The seconds that `recent` spans, with the current one
      schema: {type: integer, minimum: 1, maximum: 60, default: 60}
    follow:
      name: follow
      in: query
      description: Go on sending lines as they come
      schema: {type: boolean, default: false}
    node:
      name: node
      in: query
      description: By default the one that is asked
      schema: {type: string}
    nodeOrAll:
      name: node
      in: query
      description: A node's name, or `all`. By default the one that is asked
      schema: {type: string}
    callId:
      name: id
      in: query
      required: true
      description: 32 hexadecimal digits, with or without `asyncinv/` before them
      schema: {type: string}
    callLimit:
      name: limit
      in: query
      schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
    pageToken:
      name: token
      in: query
      description: The `nextToken` of the page before
      schema: {type: string}
    selectionNamespace:
      name: namespace
      in: query
      description: Required unless the calls are chosen by `ids`
      schema: {type: string}
    ownNamespace: {name: namespace, in: query, required: true, schema: {type: string}}
    keyedFunction: {name: function, in: query, required: true, schema: {type: string}}
    prefix:
      name: prefix
      in: query
      description: Only those whose names begin so
      schema: {type: string}
    after:
      name: after
      in: query
      description: The last name of the page before
      schema: {type: string}
    runId: {name: id, in: query, required: true, schema: {type: string}}
    workflow:
      name: function
      in: query
      description: Required if several workflows have a run of that id
      schema: {type: string}

  requestBodies:
    Selection:
      required: true
      content: {application/json: {schema: {$ref: "#/components/schemas/Selection"}}}

  responses:
    Count:
      description: Done
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [count]
            properties:
              count: {type: integer, description: How many it took effect on}
    Run:
      description: The run
      content:
        application/json:
          schema: {$ref: "#/components/schemas/RunRow", unevaluatedProperties: false}
    Done:
      description: Done
      content: {application/json: {schema: {type: object, additionalProperties: false}}}
    Refusal:
      description: |
        400 for a bad parameter, 401 for a token that is wrong, expired or revoked, 403 for one that lacks the
        right, 404, 405, 409, 429 or 503 to try again, and 501 for stored calls, keys and runs where there is no ledger
      content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}

  schemas:
    FunctionState:
      type: string
      enum: [broken, stuck, outdated, failing, building, releasing, warm, idle, untried]
      description: The first that holds, as admin.md defines them
    TriggerKind: {type: string, enum: [timer, watch, queue]}
    CallState:
      type: string
      enum: [waiting, running, succeeded, failed, cancelled, dead]
      description: An event that went to its trigger's `errorTopic` is `failed`
    RunState: {type: string, enum: [waiting, running, succeeded, failed, cancelled]}
    LogLevel: {type: string, enum: [debug, info, warn, error]}
    Total: {type: integer, description: The matches before paging}
    Counts: {type: array, items: {type: integer}}
    Latencies:
      type: array
      items: {type: [number, "null"], description: Null in a second or span without a call}
    Gaps:
      type: array
      description: Nodes or actors that did not answer, so that figures may be too low
      items:
        type: object
        additionalProperties: false
        required: [node, error]
        properties:
          node: {type: string}
          error: {type: string}

    Overview:
      type: object
      additionalProperties: false
      required: [time, gaps, problems, nodes, functions, workers, waiting, inFlight, routes, triggers,
                 environments, totals, history]
      properties:
        time: {type: string, format: date-time}
        gaps: {$ref: "#/components/schemas/Gaps"}
        problems:
          type: array
          description: A sentence for each full disk, each certificate that could not be got, and each environment whose workers fail
          items: {type: string}
        nodes: {type: integer}
        functions:
          type: object
          additionalProperties: false
          required: [total, broken, stuck, failing, outdated, building, releasing, warm, idle, untried]
          properties:
            total: {type: integer}
            broken: {type: integer}
            stuck: {type: integer}
            failing: {type: integer}
            outdated: {type: integer}
            building: {type: integer}
            releasing: {type: integer}
            warm: {type: integer}
            idle: {type: integer}
            untried: {type: integer}
        workers: {type: integer, description: Those that have a function's code}
        waiting: {type: integer, description: Calls that wait for a slot}
        inFlight: {type: integer, description: Calls that have a slot}
        routes: {type: integer}
        triggers: {type: integer}
        environments: {type: integer}
        totals:
          type: object
          description: Since the nodes started
          additionalProperties: false
          required: [calls, errors, coldStarts]
          properties:
            calls: {type: integer}
            errors: {type: integer}
            coldStarts: {type: integer}
        history:
          type: object
          description: One number for each second, oldest first, up to the last whole one
          additionalProperties: false
          required: [calls, errors, coldStarts, p50Ms, p99Ms]
          properties:
            calls: {$ref: "#/components/schemas/Counts"}
            errors: {$ref: "#/components/schemas/Counts"}
            coldStarts: {$ref: "#/components/schemas/Counts"}
            p50Ms: {$ref: "#/components/schemas/Latencies"}
            p99Ms: {$ref: "#/components/schemas/Latencies"}

    History:
      type: object
      additionalProperties: false
      required: [start, stepSeconds, history, failures, gaps]
      properties:
        start: {type: string, format: date-time, description: When the first span begins}
        stepSeconds:
          type: integer
          enum: [60, 300, 1800]
          description: The length of a span, for up to 6 hours, 24 hours and 7 days
        history:
          type: object
          description: One number for each span, oldest first. The last span is still open
          additionalProperties: false
          required: [calls, errors]
          properties:
            calls: {$ref: "#/components/schemas/Counts"}
            errors: {$ref: "#/components/schemas/Counts"}
            coldStarts: {$ref: "#/components/schemas/Counts", description: Only for the installation}
            p50Ms: {$ref: "#/components/schemas/Latencies", description: Only for the installation}
            p99Ms: {$ref: "#/components/schemas/Latencies", description: Only for the installation}
            meanMs: {$ref: "#/components/schemas/Latencies", description: Only for a function}
        failures:
          type: array
          description: Newest first, and only for a function. A node keeps 20 of each half hour
          items: {$ref: "#/components/schemas/Failure"}
        gaps: {$ref: "#/components/schemas/Gaps"}

    FunctionList:
      type: object
      additionalProperties: false
      required: [functions, total, gaps]
      properties:
        functions:
          type: array
          items: {$ref: "#/components/schemas/FunctionRow", unevaluatedProperties: false}
        total: {$ref: "#/components/schemas/Total"}
        gaps: {$ref: "#/components/schemas/Gaps"}
    FunctionRow:
      type: object
      required: [namespace, name, environment, executor, handler, keyFrom, isWorkflow, revision, version, state,
                 ready, reason, message, workers, waiting, inFlight, calls, errors, coldStarts, lookups, coalesced, recent]
      properties:
        namespace: {type: string}
        name: {type: string}
        environment: {type: string}
        executor: {type: string}
        handler: {type: string}
        keyFrom: {type: string, description: "Such as `param:user`. Empty unless it is keyed"}
        isWorkflow: {type: boolean}
        revision: {type: string, description: A hash of all that a loaded worker depends on}
        version: {type: string, description: The live version. Empty until the first is stored}
        state: {$ref: "#/components/schemas/FunctionState"}
        ready: {type: boolean}
        reason: {type: string, description: "`Stuck`, or that of its `Ready` or else its `Released` condition while that is not true"}
        message: {type: string, description: "What goes with `reason`, or else what keeps it from getting a worker"}
        workers: {type: integer}
        waiting: {type: integer, description: Calls that wait for a slot}
        inFlight: {type: integer, description: Calls that have a slot}
        calls: {type: integer}
        errors: {type: integer}
        coldStarts: {type: integer}
        lookups: {type: integer, description: Times that a router asked the pool manager for slots}
        coalesced: {type: integer, description: Callers who joined another's lookup}
        recent:
          type: object
          description: Within the window
          additionalProperties: false
          required: [calls, errors, meanMs, maxMs, meanWaitMs]
          properties:
            calls: {type: integer}
            errors: {type: integer}
            meanMs: {type: number}
            maxMs: {type: number}
            meanWaitMs: {type: number, description: The part of `meanMs` spent waiting for a slot}
    Function:
      $ref: "#/components/schemas/FunctionRow"
      unevaluatedProperties: false
      required: [gaps, uid, package, hasBuild, entryPoint, limits, workerList, routers, recentColdStarts,
                 failures, causes, history, routes, triggers]
      properties:
        gaps: {$ref: "#/components/schemas/Gaps"}
        uid: {type: string}
        package: {type: string}
        hasBuild: {type: boolean, description: Whether its package is built from a source}
        entryPoint: {type: string}
        limits:
          type: object
          additionalProperties: false
          required: [timeoutSeconds, minWorkers, maxWorkers, slotsPerWorker, idleTimeoutSeconds]
          properties:
            timeoutSeconds: {type: number}
            minWorkers: {type: integer}
            maxWorkers: {type: integer}
            slotsPerWorker: {type: integer}
            idleTimeoutSeconds: {type: number}
        workerList: {type: array, items: {$ref: "#/components/schemas/Worker"}}
        routers: {type: array, items: {$ref: "#/components/schemas/RouterShare"}}
        recentColdStarts:
          type: array
          description: Newest first
          maxItems: 10
          items: {$ref: "#/components/schemas/ColdStart"}
        failures:
          type: array
          description: Newest first
          maxItems: 20
          items: {$ref: "#/components/schemas/Failure"}
        causes:
          type: array
          description: Its errors, grouped by cause, most frequent first
          maxItems: 20
          items: {$ref: "#/components/schemas/Cause"}
        history:
          type: object
          description: One number for each of the last 60 seconds, oldest first
          additionalProperties: false
          required: [calls, errors, meanMs]
          properties:
            calls: {$ref: "#/components/schemas/Counts"}
            errors: {$ref: "#/components/schemas/Counts"}
            meanMs: {$ref: "#/components/schemas/Latencies"}
        routes: {type: array, items: {$ref: "#/components/schemas/Route"}}
        triggers: {type: array, items: {$ref: "#/components/schemas/Trigger"}}
    Worker:
      type: object
      description: As the pool manager knows it
      additionalProperties: false
      required: [name, revision, version, phase, address, ageSeconds, leases]
      properties:
        name: {type: string}
        revision: {type: string}
        version: {type: string, description: Empty for an outdated worker that is on its way out}
        phase: {type: string, description: "`staged` while it holds a version that is not live yet"}
        address: {type: string}
        ageSeconds: {type: number}
        memoryBytes: {type: integer, description: "On a cluster, only with the metrics.k8s.io API"}
        cpuPercent: {type: number, description: "Of one core, lately. On a cluster, likewise"}
        cpuSeconds: {type: number, description: "Since its start. Only on one machine"}
        leases:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [router, slots]
            properties:
              router: {type: string}
              slots: {type: integer}
    RouterShare:
      type: object
      description: One router's part of a function's figures
      additionalProperties: false
      required: [node, waiting, inFlight, calls, errors, lookups, coalesced, leases]
      properties:
        node: {type: string}
        waiting: {type: integer}
        inFlight: {type: integer}
        calls: {type: integer}
        errors: {type: integer}
        lookups: {type: integer}
        coalesced: {type: integer}
        leases:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [worker, slots, inUse, draining]
            properties:
              worker: {type: string}
              slots: {type: integer}
              inUse: {type: integer}
              draining: {type: boolean}
    ColdStart:
      type: object
      additionalProperties: false
      required: [time, worker, waitingMs, fetchingMs, loadingMs, error]
      properties:
        time: {type: string, format: date-time}
        worker: {type: string}
        waitingMs: {type: number, description: For a generic worker}
        fetchingMs: {type: number, description: "To give it the code. After a failure it is 0, and part of `loadingMs`"}
        loadingMs: {type: number, description: For the runtime to load the code}
        error: {type: string, description: Empty if it worked}
    Failure:
      type: object
      additionalProperties: false
      required: [time, node, requestId, status, reason, cause, method, path, worker, tookMs]
      properties:
        time: {type: string, format: date-time}
        node: {type: string}
        requestId: {type: string, description: The caller has it in `X-Fission-Request-ID`}
        status: {type: integer}
        reason:
          type: string
          description: |
            One of the errors of routing.md, `function_response` for the function's own status, or
            `answer_cut_off`
        cause: {type: string}
        method: {type: string}
        path: {type: string, description: Without the query}
        worker: {type: string, description: Empty if the call reached none}
        tookMs: {type: number}
    Cause:
      type: object
      additionalProperties: false
      required: [cause, count, lastTime, lastRequestId]
      properties:
        cause: {type: string, description: "Such as `orders.py:3: KeyError: 'milk'`"}
        count: {type: integer}
        lastTime: {type: string, format: date-time}
        lastRequestId: {type: string}

    Version:
      type: object
      additionalProperties: false
      required: [name, sequence, time, state, message, changes, description, packageDigest, rollbackOf, aliases,
                 isInUse, canRollBack]
      properties:
        name: {type: string}
        sequence: {type: integer}
        time: {type: string, description: Its `publishedAt`}
        state:
          type: string
          enum: [live, loading, canary, failed, skipped, loaded, untried]
          description: As releases.md defines them
        message: {type: string, description: "Why it failed, or how its canary fares"}
        changes:
          type: array
          description: What differs from the version below it in the list, as `code`, `entrypoint` or a field of the spec
          items: {type: string}
        description: {type: string}
        packageDigest: {type: string, description: Empty for a container}
        rollbackOf: {type: string, description: The version that a rollback made it from}
        aliases: {type: array, items: {type: string}}
        isInUse: {type: boolean, description: "Whether an alias, a trigger or a CanaryConfig names it"}
        canRollBack: {type: boolean, description: Whether a rollback may go to it}
    Release:
      type: object
      additionalProperties: false
      required: [reason, message, isUnderWay, isLoading, isHeldBack, live]
      properties:
        reason: {type: string, description: That of the function's `Released` condition}
        message: {type: string}
        isUnderWay: {type: boolean, description: "Whether a load or a write is still due. A build or a canary is neither"}
        isLoading: {type: boolean, description: Whether the newest version is on trial}
        isHeldBack: {type: boolean, description: Whether an older version serves in place of the stored function}
        live: {type: string, description: The live version. Empty until the first is stored}
        newest:
          type: object
          description: Only once there is a version
          additionalProperties: false
          required: [name, storedAs]
          properties:
            name: {type: string}
            storedAs:
              type: object
              additionalProperties: false
              required: [kind, name]
              properties:
                kind: {type: string, enum: [FunctionVersion, Package]}
                name: {type: string}
        unconfirmed: {type: string, description: "Only if `wait` gave up, and then why"}

    RouteList:
      type: object
      additionalProperties: false
      required: [routes, total]
      properties:
        routes: {type: array, items: {$ref: "#/components/schemas/Route"}}
        total: {$ref: "#/components/schemas/Total"}
    RouteMatch:
      type: object
      additionalProperties: false
      required: [route, message]
      properties:
        route: {oneOf: [{$ref: "#/components/schemas/Route"}, {type: "null"}]}
        message: {type: string, description: What happens to a request that takes no route}
    Route:
      type: object
      additionalProperties: false
      required: [namespace, name, host, path, isPrefix, methods, functions, access, served, message]
      properties:
        namespace: {type: string}
        name: {type: string}
        host: {type: string, description: Empty for any}
        path: {type: string}
        isPrefix: {type: boolean}
        methods: {type: array, items: {type: string}}
        functions:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name, weight]
            properties:
              name: {type: string}
              weight: {type: integer}
        access:
          type: string
          enum: ["", public, apiKey, jwt]
          description: Who may call. Empty if the route leaves that to the node
        served: {type: boolean}
        message: {type: string, description: "Why it is not served, or not for all its methods, or why it is listed twice"}

    TriggerList:
      type: object
      additionalProperties: false
      required: [triggers, total, gaps]
      properties:
        triggers: {type: array, items: {$ref: "#/components/schemas/Trigger"}}
        total: {$ref: "#/components/schemas/Total"}
        gaps: {$ref: "#/components/schemas/Gaps"}
    Trigger:
      type: object
      additionalProperties: false
      required: [kind, namespace, name, function, source, running, ready, reason, message, trouble, delivered,
                 failed, backlog, inFlight, lastError]
      properties:
        kind: {$ref: "#/components/schemas/TriggerKind"}
        namespace: {type: string}
        name: {type: string}
        function: {type: string, description: "With `:ALIAS` or `:VERSION` if it names one"}
        source: {type: string, description: "The schedule, the watched type or the topic"}
        running: {type: boolean}
        ready: {type: boolean}
        reason: {type: string, description: "That of its `Ready` condition while that is not true, or `NotRunning`"}
        message: {type: string, description: Why it does not work}
        trouble: {type: string, description: The same as `message`}
        delivered: {type: integer, description: Events since its actor started}
        failed: {type: integer}
        backlog: {type: [integer, "null"], description: "Events that it holds. Null if it does not run, or cannot reach their source"}
        inFlight: {type: integer, description: Those of the backlog that are in a call}
        lastError: {type: string, description: "Why the latest attempt that failed did so, until one succeeds"}
        lastErrorTime: {type: string, format: date-time, description: Only with a `lastError`}
        next: {type: string, format: date-time, description: A timer's next slot}
        missed: {type: integer, description: The slots that a timer has ever missed}
        lag:
          type: array
          description: For a queue, the messages that wait in the broker, beyond the backlog
          items:
            type: object
            additionalProperties: false
            required: [partition, messages]
            properties:
              partition: {type: integer}
              messages: {type: integer}

    BacklogList:
      type: object
      additionalProperties: false
      required: [ledger, trouble, backlogs]
      properties:
        ledger: {type: string, enum: ["", sqlite, postgresql], description: Empty if there is none}
        trouble: {type: string, description: "Why the ledger does not work. If it cannot be read, `backlogs` is empty"}
        backlogs: {type: array, items: {$ref: "#/components/schemas/Backlog"}}
    Backlog:
      type: object
      additionalProperties: false
      required: [namespace, function, trigger, waiting, running, deadLetters, bytes, oldestSeconds, accepted,
                 attempts, succeeded, died]
      properties:
        namespace: {type: string}
        function: {type: string}
        trigger: {type: string, description: "A built-in topic's trigger, `(alarms)` or `(runs)`, each a backlog of its own. Otherwise empty"}
        waiting: {type: integer}
        running: {type: integer}
        deadLetters: {type: integer}
        bytes: {type: integer, description: Dead letters count too}
        oldestSeconds: {type: number, description: For how long the oldest call that waits or runs has been due}
        accepted: {type: integer, description: "A running total, as are the next three"}
        attempts: {type: integer}
        succeeded: {type: integer}
        died: {type: integer}
    StoredCallList:
      type: object
      additionalProperties: false
      required: [messages, nextToken]
      properties:
        messages:
          type: array
          items: {$ref: "#/components/schemas/StoredCallRow", unevaluatedProperties: false}
        nextToken: {type: string, description: Empty on the last page}
    StoredCallRow:
      type: object
      required: [id, namespace, function, trigger, state, attempts, enqueuedAt, bytes, reason, cause, statusCode]
      properties:
        id: {type: string}
        namespace: {type: string}
        function: {type: string}
        trigger: {type: string}
        key: {type: string, description: "Only for a keyed function, or a run, whose id this is"}
        state: {$ref: "#/components/schemas/CallState"}
        attempts: {type: integer}
        enqueuedAt: {type: string, format: date-time}
        bytes: {type: integer}
        reason:
          type: string
          description: |
            Why it failed for good: `http_3xx`, `http_4xx`, `retries exhausted`, `expired`, `run_failed`,
            `answer_too_large`, `destination_full` or `chain_too_deep`
        cause: {type: string, description: What went wrong in the last attempt}
        statusCode: {type: integer, description: "Of the last answer, or 0"}
        dueAt: {type: string, format: date-time, description: Only while it waits for a time}
        endedAt: {type: string, format: date-time, description: Only once it has ended}
        diedAt: {type: string, format: date-time, description: Only for a dead letter}
    StoredCall:
      $ref: "#/components/schemas/StoredCallRow"
      unevaluatedProperties: false
      properties:
        hidesState: {type: boolean, description: "Only for a run. If true, the next two are left out"}
        envelope:
          type: object
          description: The request. Absent once a call that is no run has succeeded or was cancelled
          additionalProperties: false
          required: [method, path, headers, body]
          properties:
            method: {type: string}
            path: {type: string, description: With the query}
            headers: {$ref: "#/components/schemas/Headers"}
            body: {type: string, contentEncoding: base64}
        answer:
          type: object
          description: Only if there is one
          additionalProperties: false
          required: [headers, body]
          properties:
            headers: {$ref: "#/components/schemas/Headers"}
            body: {type: string, contentEncoding: base64}
    Headers:
      type: array
      items: {type: array, items: {type: string}, minItems: 2, maxItems: 2, description: A name and a value}
    Selection:
      type: object
      description: One of these
      additionalProperties: false
      properties:
        ids: {type: array, maxItems: 1000, items: {type: string}}
        function: {type: string}
        all: {const: true}
    LedgerRecord: {type: object, description: Its fields are only for an import to read}

    KeyList:
      type: object
      additionalProperties: false
      required: [keys, more]
      properties:
        keys:
          type: array
          items: {$ref: "#/components/schemas/KeyRow", unevaluatedProperties: false}
        more: {type: boolean}
    KeyRow:
      type: object
      required: [key, version, fields, bytes, updatedAt]
      properties:
        key: {type: string}
        version: {type: integer, description: "Rises with each change, with gaps"}
        fields: {type: integer}
        bytes: {type: integer, description: Of its fields' names and values}
        updatedAt: {type: string, format: date-time}
        alarmAt: {type: string, format: date-time, description: Only if it has an alarm}
        expiresAt: {type: string, format: date-time, description: Only if it has a time to live}
    Key:
      $ref: "#/components/schemas/KeyRow"
      unevaluatedProperties: false
      required: [state, more, last]
      properties:
        state:
          type: object
          description: Each field's value, as JSON text
          additionalProperties: {type: string}
        more: {type: boolean}
        last: {type: string, description: The `after` of the next page}
    Holdings:
      type: object
      description: Empty if there is no ledger
      additionalProperties: false
      properties:
        hasKeys: {type: boolean, description: A run's history counts as a key}
        hasRuns: {type: boolean, description: Runs that are open or have failed}
        hasKeyspace: {type: boolean, description: A keyspace with values that would go with the function}

    RunList:
      type: object
      additionalProperties: false
      required: [runs, nextToken]
      properties:
        runs:
          type: array
          items: {$ref: "#/components/schemas/RunRow", unevaluatedProperties: false}
        nextToken: {type: string, description: Empty on the last page}
    RunRow:
      type: object
      required: [id, namespace, function, call, state, startedAt, attempts, cause]
      properties:
        id: {type: string}
        namespace: {type: string}
        function: {type: string}
        call: {type: string, description: The id of the stored call that it is}
        state: {$ref: "#/components/schemas/RunState"}
        startedAt: {type: string, format: date-time}
        dueAt: {type: string, format: date-time, description: Only while it waits for a time}
        endedAt: {type: string, format: date-time, description: Only once it has ended}
        attempts: {type: integer, description: The times that its code was called}
        cause: {type: string, description: "Why it has failed, or why its last attempt has"}
    Run:
      $ref: "#/components/schemas/RunRow"
      unevaluatedProperties: false
      required: [version, isCancelling, hidesState, steps, signals]
      properties:
        version: {type: string, description: Of its workflow. Empty until its first attempt}
        isCancelling: {type: boolean}
        hidesState:
          type: boolean
          description: |
            True for a session without the right to read state. Then `input`, `output`, and each `result`,
            `value` and `error` are left out
        parent:
          type: object
          description: Only for a child
          additionalProperties: false
          required: [function, id]
          properties:
            function: {type: string}
            id: {type: string}
        input: {type: string}
        output: {type: string, description: JSON text. Only once it has succeeded}
        steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
        signals:
          type: array
          description: With its children's reports, in the order of arrival
          items: {$ref: "#/components/schemas/Signal"}
    Step:
      type: object
      description: A record as the function wrote it. turns.md explains the members
      additionalProperties: false
      required: [number]
      properties:
        number: {type: integer}
        kind: {type: string, enum: [step, sleep, wait, child]}
        name: {type: string}
        state: {type: string, enum: [waiting, succeeded, failed, cancelled]}
        attempts: {type: integer}
        startedAt: {$ref: "#/components/schemas/Moment"}
        endedAt: {$ref: "#/components/schemas/Moment"}
        until: {$ref: "#/components/schemas/Moment"}
        timedOut: {type: boolean}
        child: {type: string}
        result: {type: string, description: JSON text}
        error: {type: string}
    Signal:
      type: object
      additionalProperties: false
      required: [at]
      properties:
        at: {$ref: "#/components/schemas/Moment"}
        name: {type: string, description: Only for a signal}
        child: {type: string, description: "Only for a report, as are `state` and `error`"}
        state: {type: string, enum: [succeeded, failed, cancelled]}
        value: {type: string, description: JSON text}
        error: {type: string}
    Moment: {type: integer, description: Milliseconds since 1970}

    PoolList:
      type: object
      additionalProperties: false
      required: [pools, total, gaps]
      properties:
        pools: {type: array, items: {$ref: "#/components/schemas/Pool"}}
        total: {$ref: "#/components/schemas/Total"}
        gaps: {$ref: "#/components/schemas/Gaps"}
    Pool:
      type: object
      additionalProperties: false
      required: [name, node, size, ready, waiting, trouble]
      properties:
        name:
          type: string
          description: "`NAMESPACE/ENVIRONMENT`, or `function/NAMESPACE/NAME` for a function's own workers"
        node: {type: string}
        size: {type: integer}
        ready: {type: integer}
        waiting: {type: integer, description: Claims that wait for a worker}
        trouble: {type: string, description: "Why its workers do not start, or do not last"}

    ActorList:
      type: object
      additionalProperties: false
      required: [actors, total, gaps]
      properties:
        actors: {type: array, items: {$ref: "#/components/schemas/Actor"}}
        total: {$ref: "#/components/schemas/Total"}
        gaps: {$ref: "#/components/schemas/Gaps"}
    Actor:
      type: object
      additionalProperties: false
      required: [node, kind, name, parent, children, restarts, mailbox, handled, busyMs, stuck, state]
      properties:
        node: {type: string}
        kind: {type: string}
        name: {type: string}
        parent: {type: string, description: "Its kind, which is also its name. Empty for the supervisor"}
        children: {type: integer}
        restarts: {type: integer}
        mailbox: {type: integer, description: Messages that wait for it}
        handled: {type: integer, description: Messages since it last started}
        busyMs: {type: number, description: "How long it has been in its current message, or 0"}
        stuck: {type: boolean, description: It did not answer within 2 s}
        error: {type: string, description: Only if it did not answer}
        state:
          type: object
          description: Depends on the kind, as admin.md lists. Empty if it did not answer
          additionalProperties: true

    NodeList:
      type: object
      additionalProperties: false
      required: [nodes]
      properties:
        nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
    Node:
      type: object
      additionalProperties: false
      required: [name, address, ready, roles, holds, version, protocol, links]
      properties:
        name: {type: string}
        address: {type: string}
        ready: {type: boolean}
        roles: {type: array, items: {type: string, enum: [router, pool, triggers, api]}}
        holds:
          type: array
          description: The single roles in which it is active
          items: {type: string, enum: [pool, triggers]}
        version: {type: string}
        protocol: {type: integer, description: The newest link protocol that it speaks}
        links:
          type: array
          description: One for each other node
          items:
            type: object
            additionalProperties: false
            required: [node, up, error]
            properties:
              node: {type: string}
              up: {type: boolean}
              error: {type: string}
        messagesSent: {type: integer, description: "To other nodes, without heartbeats"}
        logLevel: {$ref: "#/components/schemas/LogLevel"}
        draining: {type: boolean}
        uptimeSeconds: {type: number}
        error:
          type: string
          description: Only if it could not be asked. The rest is then what the asked node knows of it

    LogLine:
      type: object
      additionalProperties: false
      required: [text]
      properties:
        time: {type: string, format: date-time}
        worker: {type: string}
        text: {type: string, description: Without the prefix that names its call}
        sequence: {type: integer, description: "Rises from line to line, with gaps"}
        requestId: {type: string, description: Only if a call wrote the line}
        level: {$ref: "#/components/schemas/LogLevel", description: Only if a JSON line states one}
        fields:
          type: object
          description: Only if `text` is a JSON object, which this is then
          additionalProperties: true

    Status:
      type: object
      additionalProperties: false
      required: [kind, apiVersion, status, code, reason, message]
      properties:
        kind: {const: Status}
        apiVersion: {const: v1}
        status: {const: Failure}
        code: {type: integer}
        reason: {type: string}
        message: {type: string}
        details:
          type: object
          additionalProperties: true
          properties:
            paths:
              type: array
              description: For an unknown path below `/admin`, those that there are
              items: {type: string}
