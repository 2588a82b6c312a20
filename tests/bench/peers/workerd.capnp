# Durable Objects on disk. workerd syncs each write before its answer leaves.
# The command line gives the socket's address and the folder.

using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  services = [
    (name = "counters", worker = .counters),
    (name = "storage", disk = (writable = true)),
    # By default a worker may reach every public address.
    (name = "internet", network = (allow = [])),
  ],
  sockets = [(name = "http", http = (), service = "counters")],
);

const counters :Workerd.Worker = (
  compatibilityDate = "2026-12-01",
  modules = [(name = "workerd_app.mjs", esModule = embed "workerd_app.mjs")],
  durableObjectNamespaces = [
    # An object would otherwise be evicted while the other contenders have their rounds.
    (className = "Counter", uniqueKey = "counters", enableSql = true, preventEviction = true),
  ],
  durableObjectStorage = (localDisk = "storage"),
  bindings = [(name = "COUNTERS", durableObjectNamespace = "Counter")],
);
