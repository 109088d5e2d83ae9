# The database has room to spare, but each replica of the API has five connections to it. Calls wait
# for one until their time is nearly up, then hold it for nothing, so the line never gets shorter.
name: A connection pool runs out
duration: 3m
clients:
  web:
    rate: 200/s
    instances: 10
    calls:
      - {service: api, timeout: 5s, policy: none, pinned: true}
services:
  api:
    replicas: 2
    workers: 1000
    work: 1ms
    calls:
      - {service: db, timeout: 1s, pool: 5, policy: textbook}
  db:
    workers: 200
    work: p50=40ms p99=100ms
faults:
  - {service: db, kind: slow, factor: 3, at: 30s, for: 10s}
