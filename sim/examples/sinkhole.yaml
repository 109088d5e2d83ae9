# A replica that refuses at once is never busy, so least-busy sends it far more than its fifth.
name: A dead replica draws the load
duration: 2m
clients:
  web:
    rate: 500/s
    instances: 5
    calls:
      - {service: api, timeout: 1s, policy: default}
services:
  api:
    replicas: 5
    balance: least-busy
    workers: 20
    work: exponential 50ms
faults:
  - {service: api, replica: 1, kind: refuse, at: 30s, for: 30s}
