# The page can do without its recommendations, but it waits two seconds for them.
# Its workers all end up waiting, and it fails as if the call were required.
name: An optional dependency is slow
duration: 3m
clients:
  web:
    rate: 200/s
    instances: 10
    calls:
      - {service: page, timeout: 3s, policy: default}
services:
  page:
    replicas: 2
    workers: 20
    work: 5ms
    calls:
      - parallel:
          - {service: catalog, timeout: 1s, policy: default}
          - {service: recommendations, timeout: 2s, policy: default, optional: true}
  catalog:
    workers: 20
    work: exponential 10ms
  recommendations:
    workers: 500
    work: p50=20ms p99=80ms
faults:
  - {service: recommendations, kind: slow, factor: 100, at: 30s, for: 30s}
