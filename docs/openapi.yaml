openapi: 3.1.0
info:
  title: Troupe's admin endpoint
  version: "1"
  description: |
    What a node's admin listener serves beside the objects and archives of api.md. admin.md is the guide.

    Fields that end in `Ms` are milliseconds. An error is a call that the platform failed, or that the
    function answered with 500 or more. A caller who hung up is no error.
servers:
  - url: http://127.0.0.1:8889
security:
  - adminToken: []
  - sessionToken: []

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
          description: "`attention` is broken, failing, building, with waiting calls, then by recent calls, then by name"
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

  /admin/routes:
    get:
      operationId: listRoutes
      summary: Routes in the order in which they match, and then those that are not served
      parameters:
        - $ref: "#/components/parameters/function"
        - $ref: "#/components/parameters/namespace"
        - name: search
          in: query
          description: A part of `NAMESPACE/NAME`, or of the path
          schema: {type: string}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: A page of routes
          content: {application/json: {schema: {$ref: "#/components/schemas/RouteList"}}}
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
          description: A part of the name
          schema: {type: string}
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
          description: Only the newest lines; 0 is all
          schema: {type: integer, minimum: 0, default: 0}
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
      summary: Wait until every ready node has acted on a write to Kubernetes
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

  /admin/calls:
    get:
      operationId: countRouteCalls
      summary: What a weighted route has passed to one of its functions, on one node
      parameters:
        - {name: namespace, in: query, schema: {type: string}}
        - {name: trigger, in: query, schema: {type: string}}
        - {name: function, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/node"
      responses:
        "200":
          description: The counts, which start anew whenever `tally` changes
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [tally, calls, failures]
                properties:
                  tally: {type: string}
                  calls: {type: integer}
                  failures: {type: integer}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/activity:
    get:
      operationId: getOwnActivity
      summary: One node's raw figures, for other nodes
      x-internal: true
      responses:
        "200":
          description: May change with any release
          content: {application/json: {schema: {}}}
        default: {$ref: "#/components/responses/Refusal"}

  /admin/logs:
    get:
      operationId: getOwnLog
      summary: Lines from the pool node's memory, for other nodes
      x-internal: true
      responses:
        "200":
          description: May change with any release
          content: {application/x-ndjson: {schema: {}}}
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
      description: A part of `NAMESPACE/NAME`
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

  responses:
    Done:
      description: Done
      content: {application/json: {schema: {type: object, additionalProperties: false}}}
    Refusal:
      description: 400 for a bad parameter, 401 or 403 for the token, 404, 405, and 429 or 503 to try again
      content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}

  schemas:
    FunctionState:
      type: string
      enum: [broken, failing, building, warm, idle]
      description: |
        The first that holds: its `Ready` condition is false for any reason but a build under way, it has had
        errors in the window, its package is being built, it has workers, or none of these. One that has no
        code until its build ends is `building` despite errors.
    TriggerKind: {type: string, enum: [timer, watch, queue]}
    LogLevel: {type: string, enum: [debug, info, warn, error]}
    Total: {type: integer, description: The matches before paging}
    Counts: {type: array, items: {type: integer}}
    Latencies:
      type: array
      items: {type: [number, "null"], description: Null in a second without a call}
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
      required: [time, gaps, nodes, functions, workers, waiting, inFlight, routes, triggers, environments,
                 totals, history]
      properties:
        time: {type: string, format: date-time}
        gaps: {$ref: "#/components/schemas/Gaps"}
        nodes: {type: integer}
        functions:
          type: object
          additionalProperties: false
          required: [total, broken, failing, building, warm, idle]
          properties:
            total: {type: integer}
            broken: {type: integer}
            failing: {type: integer}
            building: {type: integer}
            warm: {type: integer}
            idle: {type: integer}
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
      required: [namespace, name, environment, executor, revision, state, ready, reason, message, workers,
                 waiting, inFlight, calls, errors, coldStarts, lookups, coalesced, recent]
      properties:
        namespace: {type: string}
        name: {type: string}
        environment: {type: string}
        executor: {type: string}
        revision: {type: string, description: A hash of all that a loaded worker depends on}
        state: {$ref: "#/components/schemas/FunctionState"}
        ready: {type: boolean}
        reason: {type: string, description: That of its `Ready` condition while that is false}
        message: {type: string, description: "Why it is not ready, or else what keeps it from getting a worker"}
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
                 failures, history, routes, triggers]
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
      required: [name, revision, phase, address, ageSeconds, leases]
      properties:
        name: {type: string}
        revision: {type: string}
        phase: {type: string}
        address: {type: string}
        ageSeconds: {type: number}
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

    RouteList:
      type: object
      additionalProperties: false
      required: [routes, total]
      properties:
        routes: {type: array, items: {$ref: "#/components/schemas/Route"}}
        total: {$ref: "#/components/schemas/Total"}
    Route:
      type: object
      additionalProperties: false
      required: [namespace, name, host, path, isPrefix, methods, functions, served, message]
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
        served: {type: boolean}
        message: {type: string, description: "Why it is not served, or not for all its methods"}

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
      required: [kind, namespace, name, function, source, running, trouble, delivered, failed, backlog,
                 inFlight, lastError]
      properties:
        kind: {$ref: "#/components/schemas/TriggerKind"}
        namespace: {type: string}
        name: {type: string}
        function: {type: string}
        source: {type: string, description: "The schedule, the watched type or the topic"}
        running: {type: boolean}
        trouble: {type: string, description: Why it does not work}
        delivered: {type: integer, description: Events since its actor started}
        failed: {type: integer}
        backlog: {type: integer, description: Events that it holds}
        inFlight: {type: integer, description: Those of the backlog that are in a call}
        lastError: {type: string, description: Why the latest attempt that failed did so}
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
        trouble: {type: string, description: Why its workers do not start}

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
        text: {type: string}
        sequence: {type: integer}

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
