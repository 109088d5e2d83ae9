# The scenario behind the safe load of ebb check, which varies the rate.
# Each replica has its own queue: one shared queue makes retries look safer than they are.
name: The standard pause
duration: 4m
clients:
  callers:
    rate: 240/s # 80% of capacity
    instances: 10
    deadline: 1m
    calls:
      - {service: server, timeout: 1s}
services:
  server:
    replicas: 3
    workers: 1
    work: exponential 10ms
faults:
  - {service: server, kind: pause, at: 20s, for: 10s}
