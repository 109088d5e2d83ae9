# Nothing limits the retries, and two layers make them. Try ebb drill shop, then ebb tune shop.
name: A shop of six services
duration: 2m
clients:
  browser:
    rate: 90/s
    instances: 20
    deadline: 8s
    calls:
      - {service: storefront, timeout: 2s, policy: none, pinned: true}
  checkout:
    rate: 10/s
    instances: 5
    deadline: 8s
    calls:
      - {service: orders, timeout: 2s, policy: textbook attempts=2}
services:
  storefront:
    replicas: 3
    workers: 200
    work: p50=2ms p99=10ms
    readiness: on
    calls:
      - parallel:
          - {service: catalog, timeout: 1s, policy: textbook attempts=2}
          - {service: reviews, timeout: 200ms, policy: textbook, optional: true, share: 30%}
  orders:
    replicas: 2
    workers: 100
    work: p50=5ms p99=20ms
    readiness: on
    calls:
      - {service: payments, timeout: 1s, policy: none, pinned: true}
      - {service: db, timeout: 500ms, policy: textbook, pool: 10}
  catalog:
    replicas: 3
    workers: 100
    work: p50=3ms p99=15ms
    readiness: on
    calls:
      - {service: db, timeout: 500ms, policy: textbook, pool: 20, cache: {hit: 60%, ttl: 5m}}
  reviews:
    replicas: 2
    workers: 4
    work: exponential 30ms
  payments:
    replicas: 2
    workers: 10
    work: p50=80ms p99=300ms
  db:
    workers: 3
    work: exponential 28ms
faults:
  - {service: db, kind: slow, factor: 3, at: 20s, for: 20s}
