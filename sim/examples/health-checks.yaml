# A replica that falls behind fails its probes and leaves, so the others fall behind too. Each that
# comes back gets all the traffic. Without the readiness line, the service soon catches up.
name: Health checks cascade
duration: 6m
clients:
  web:
    rate: 720/s
    instances: 10
    calls:
      - {service: api, timeout: 2s, policy: default}
services:
  api:
    replicas: 4
    workers: 2
    work: exponential 10ms
    readiness: true
faults:
  - {service: api, kind: slow, factor: 3, at: 30s, for: 15s}
