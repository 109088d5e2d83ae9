# The cache spares the database nine requests in ten. Once it is empty the database falls
# behind, calls time out, and a call that times out puts nothing back in the cache.
name: A cache is flushed
duration: 3m
clients:
  web:
    rate: 1500/s
    instances: 10
    calls:
      - {service: db, timeout: 500ms, policy: default, cache: {hit: 90%, ttl: 1m}}
services:
  db:
    workers: 3
    work: exponential 10ms
faults:
  - {service: db, kind: flush, at: 30s}
