# Short enough to watch in real time, with --live: a fan-out, a pool and a cache.
name: A fan-out, a pool and a cache
duration: 20s
clients:
  web:
    rate: 100/s
    instances: 5
    calls:
      - {service: page, timeout: 3s, policy: none, pinned: true}
services:
  page:
    replicas: 2
    workers: 200
    work: 1ms
    calls:
      - parallel:
          - {service: db, timeout: 700ms, policy: textbook, pool: 4, cache: {hit: 70%, ttl: 20s}}
          - {service: ads, timeout: 100ms, policy: none, pinned: true, times: 2, share: 50%, optional: true}
  db:
    workers: 20
    work: p50=120ms p99=300ms
  ads:
    workers: 20
    work: exponential 20ms
faults:
  - {service: db, kind: flush, at: 5s}
