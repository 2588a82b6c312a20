// The answers of the admin endpoint, as far as the console reads them.

/** @typedef {{namespace: string, name: string}} Named */
/** @typedef {{node: string, error: string}} Gap */
/** @typedef {{total: number, gaps?: Gap[]}} Listing */
/** @typedef {(number | null)[]} History One value per second or longer span, oldest first. */
/** @typedef {{start?: string, stepSeconds?: number}} Timeline Empty for the last seconds. */
/**
 * @typedef {"broken" | "stuck" | "failing" | "outdated" | "building" | "releasing" | "warm" | "idle"
 *   | "untried"} FunctionState
 */

/**
 * @typedef {object} Overview
 * @property {Gap[]} gaps
 * @property {string[]} [problems]
 * @property {number} nodes
 * @property {Record<FunctionState | "total", number>} functions
 * @property {number} workers
 * @property {number} waiting
 * @property {number} inFlight
 * @property {number} routes
 * @property {number} triggers
 * @property {number} environments
 * @property {{calls: number, errors: number, coldStarts: number}} totals
 * @property {Record<"calls" | "errors" | "coldStarts" | "p50Ms" | "p99Ms", History>} history
 */

/**
 * @typedef {object} FunctionRow
 * @property {string} namespace
 * @property {string} name
 * @property {string} environment
 * @property {string} executor
 * @property {string} revision
 * @property {string} [version]
 * @property {string} [keyFrom]
 * @property {boolean} [isWorkflow]
 * @property {FunctionState} state
 * @property {string} reason
 * @property {string} message
 * @property {number} workers
 * @property {number} waiting
 * @property {number} inFlight
 * @property {number} calls
 * @property {number} errors
 * @property {number} coldStarts
 * @property {number} lookups
 * @property {number} coalesced
 * @property {Record<"calls" | "errors" | "meanMs" | "maxMs" | "meanWaitMs", number>} recent
 */

/**
 * @typedef {object} FunctionExtras
 * @property {Gap[]} gaps
 * @property {string} uid
 * @property {string} package
 * @property {boolean} hasBuild
 * @property {string} entryPoint
 * @property {Limits} limits
 * @property {LoadedWorker[]} workerList
 * @property {Router[]} routers
 * @property {ColdStart[]} recentColdStarts
 * @property {Failure[]} failures
 * @property {Cause[]} [causes]
 * @property {Record<"calls" | "errors" | "meanMs", History>} history
 * @property {Route[]} routes
 * @property {Trigger[]} triggers
 */

/** @typedef {FunctionRow & FunctionExtras} FunctionDetail */

/**
 * @template Series
 * @typedef {Required<Timeline> & {history: Series, failures: Failure[], gaps: Gap[]}} Past
 */

/** @typedef {{cause: string, count: number, lastTime: string, lastRequestId: string}} Cause */

/**
 * @typedef {object} Version
 * @property {string} name
 * @property {string} time
 * @property {string} state
 * @property {string} message
 * @property {string[]} changes
 * @property {string} description
 * @property {string} rollbackOf
 * @property {string[]} aliases
 * @property {boolean} canRollBack
 */

/**
 * @typedef {object} Limits
 * @property {number} timeoutSeconds
 * @property {number} minWorkers
 * @property {number} maxWorkers
 * @property {number} slotsPerWorker
 * @property {number} idleTimeoutSeconds
 */

/**
 * @typedef {object} LoadedWorker
 * @property {string} name
 * @property {string} revision
 * @property {string} phase
 * @property {number} ageSeconds
 * @property {number} [memoryBytes]
 * @property {number} [cpuSeconds]
 * @property {number} [cpuPercent]
 * @property {{router: string, slots: number}[]} leases
 */

/**
 * @typedef {object} Router One node's share of a function's calls.
 * @property {string} node
 * @property {number} waiting
 * @property {number} inFlight
 * @property {number} calls
 * @property {number} errors
 * @property {number} lookups
 * @property {number} coalesced
 * @property {{worker: string, slots: number, inUse: number, draining: boolean}[]} leases
 */

/**
 * @typedef {object} ColdStart
 * @property {string} time
 * @property {string} worker
 * @property {number} waitingMs
 * @property {number} fetchingMs
 * @property {number} loadingMs
 * @property {string} error
 */

/**
 * @typedef {object} Failure
 * @property {string} time
 * @property {string} node
 * @property {string} requestId
 * @property {number} status
 * @property {string} reason
 * @property {string} cause
 * @property {string} method
 * @property {string} path
 * @property {string} worker
 * @property {number} tookMs
 */

/**
 * @typedef {object} Route
 * @property {string} namespace
 * @property {string} name
 * @property {string} host
 * @property {string} path
 * @property {boolean} isPrefix
 * @property {string[]} methods
 * @property {{name: string, weight: number}[]} functions
 * @property {"" | "public" | "apiKey" | "jwt"} access
 * @property {boolean} served
 * @property {string} message
 */

/**
 * @typedef {object} Trigger
 * @property {string} kind
 * @property {string} namespace
 * @property {string} name
 * @property {string} function
 * @property {string} source
 * @property {boolean} running
 * @property {string} trouble
 * @property {number} delivered
 * @property {number} failed
 * @property {number | null} backlog Null if it is unknown.
 * @property {string} lastError
 * @property {string} [lastErrorTime]
 * @property {boolean} [ready]
 * @property {string} [next]
 * @property {number} [missed]
 * @property {{partition: number, messages: number}[]} [lag]
 */

/** @typedef {{ledger: "" | "sqlite" | "postgresql", trouble: string, backlogs: Backlog[]}} Backlogs */

/**
 * @typedef {object} Backlog
 * @property {string} namespace
 * @property {string} function
 * @property {string} trigger A topic's trigger, `(alarms)`, `(runs)`, or empty.
 * @property {number} waiting
 * @property {number} running
 * @property {number} deadLetters
 * @property {number} bytes
 * @property {number} oldestSeconds
 * @property {number} accepted
 * @property {number} attempts
 * @property {number} succeeded
 */

/**
 * @typedef {object} StoredCall
 * @property {string} id
 * @property {string} namespace
 * @property {string} function
 * @property {string} trigger
 * @property {"waiting" | "running" | "succeeded" | "failed" | "cancelled" | "dead"} state
 * @property {number} attempts
 * @property {number} bytes
 * @property {string} reason
 * @property {string} cause
 * @property {number} statusCode
 * @property {string} enqueuedAt
 * @property {string} [dueAt]
 * @property {string} [endedAt]
 * @property {string} [diedAt]
 * @property {string} [key] A key, or a run's id.
 * @property {boolean} [hidesState]
 */

/**
 * @typedef {object} StoredMessage A request, or an answer.
 * @property {string} [method]
 * @property {string} [path]
 * @property {[string, string][]} headers
 * @property {string} body In base64.
 */

/**
 * @typedef {object} StoredKey
 * @property {string} key
 * @property {string} version
 * @property {number} fields
 * @property {number} bytes
 * @property {string} updatedAt
 * @property {string} [alarmAt]
 * @property {string} [expiresAt]
 */

/**
 * @typedef {object} Turn
 * @property {"reading" | "running"} phase
 * @property {number} fields
 * @property {number} bytes
 * @property {Record<string, string>} [values] Each is JSON.
 */

/** @typedef {Actor & {state: Turn}} LiveKey */

/**
 * @typedef {object} Run
 * @property {string} id
 * @property {string} namespace
 * @property {string} function
 * @property {string} call
 * @property {"waiting" | "running" | "succeeded" | "failed" | "cancelled"} state
 * @property {string} cause
 * @property {string} startedAt
 * @property {string} [dueAt]
 * @property {string} [endedAt]
 */

/**
 * @typedef {object} RunExtras
 * @property {string} version
 * @property {boolean} isCancelling
 * @property {{function: string, id: string}} [parent]
 * @property {Step[]} steps
 * @property {Signal[]} signals
 * @property {string} [input]
 * @property {string} [output]
 * @property {boolean} hidesState
 */

/** @typedef {Run & RunExtras} RunDetail */

/**
 * @typedef {object} Step Its times are milliseconds since 1970.
 * @property {number} number
 * @property {"step" | "sleep" | "wait" | "child"} kind
 * @property {string} name
 * @property {Exclude<Run["state"], "running">} state
 * @property {number} [attempts]
 * @property {number} startedAt
 * @property {number} [endedAt]
 * @property {number} [until]
 * @property {string} [result] In JSON.
 * @property {string} [error]
 * @property {boolean} [timedOut]
 * @property {string} [child]
 */

/** @typedef {{name?: string, child?: string, at: number, value?: string}} Signal */

/**
 * @typedef {object} Pool
 * @property {string} name
 * @property {string} node
 * @property {number} size
 * @property {number} ready
 * @property {number} waiting
 * @property {string} trouble
 */

/**
 * @typedef {object} Actor
 * @property {string} node
 * @property {string} kind
 * @property {string} name
 * @property {string} parent
 * @property {number} children
 * @property {number} mailbox
 * @property {number} handled
 * @property {number} restarts
 * @property {number} busyMs
 * @property {boolean} stuck
 * @property {string} [error]
 * @property {Record<string, unknown>} state
 */

/**
 * @typedef {object} TroupeNode
 * @property {string} name
 * @property {string} address
 * @property {boolean} ready
 * @property {string[]} [roles]
 * @property {string[]} [holds]
 * @property {string} [version]
 * @property {{node: string, up: boolean, error?: string}[]} [links]
 * @property {string} [logLevel]
 * @property {boolean} [draining]
 * @property {number} [uptimeSeconds]
 * @property {string} [error]
 */

/**
 * @typedef {object} LogLine
 * @property {string} text
 * @property {string} [time]
 * @property {string} [worker]
 * @property {string} [requestId]
 * @property {"debug" | "info" | "warn" | "error"} [level]
 * @property {Record<string, unknown>} [fields]
 */

export {};
