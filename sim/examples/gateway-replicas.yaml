# The hardest case for a retry budget: timeouts arrive as plain errors, and the
# replicas that have caught up keep earning retries for the ones that have not.
name: A pause behind a gateway and a load balancer
duration: 10m
clients:
  app:
    rate: 280/s
    instances: 10
    calls:
      - {service: gateway, policy: default}
services:
  gateway:
    workers: 5000
    work: constant 100us
    calls:
      - {service: db, timeout: 1s, policy: none, pinned: true}
  db:
    replicas: 3
    workers: 1
    work: exponential 10ms
faults:
  - {service: db, kind: pause, at: 1m, for: 10s}
