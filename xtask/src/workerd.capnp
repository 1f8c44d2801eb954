# Written anew at each start. It holds no secret: settings come from the environment.
using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  sockets = [(name = "http", http = (forwardedProtoHeader = "X-Forwarded-Proto"), service = "redial")],
  services = [
    (name = "redial", worker = (
      modules = [
        (name = "index.js", esModule = embed "/index.js"),
        (name = "index_bg.wasm", wasm = embed "/index_bg.wasm"),
      ],
      compatibilityDate = $date,
      compatibilityFlags = [$flags],
      durableObjectNamespaces = [$namespaces],
      durableObjectStorage = (localDisk = "objects"),
      bindings = [$bindings],
    )),
    (name = "queues", worker = (
      modules = [(name = "queues.js", bundled = "/workerd/queues.js")],
      compatibilityDate = $date,
      compatibilityFlags = ["service_binding_extra_handlers"],
      durableObjectNamespaces = [(className = "QueueShard", uniqueKey = "QueueShard", enableSql = true)],
      durableObjectStorage = (localDisk = "objects"),
      bindings = [
        (name = "SHARD", durableObjectNamespace = "QueueShard"),
        (name = "MAIN", service = "redial"),
        (name = "CONSUMERS", json = $consumers),
      ],
    )),
    (name = "objects", disk = (writable = true)),
    (name = "internet", network = (allow = [$networks], tlsOptions = (trustBrowserCas = true))),
  ],
);
