# A slow database keeps the API's workers busy, so the autoscaler adds replicas. Their requests
# slow the database further, and for good. Without the autoscale line, it recovers at once.
name: An autoscaler swamps the database
duration: 5m
clients:
  web:
    rate: 300/s
    instances: 10
    calls:
      - {service: api, timeout: 2s, policy: default}
services:
  api:
    replicas: 2
    workers: 10
    queue: 20
    work: 1ms
    autoscale: {max: 20, target: 40%, startup: 10s}
    calls:
      - {service: db, policy: none, pinned: true}
  db:
    workers: 10
    work: exponential 15ms
    slowdown: {each: 3%, above: 20}
faults:
  - {service: db, kind: slow, factor: 4, at: 30s, for: 1m}
