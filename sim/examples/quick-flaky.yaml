# Short enough to watch in real time, with --live.
name: One request in ten fails
duration: 15s
clients:
  web:
    rate: 150/s
    instances: 10
    calls:
      - {service: db, timeout: 1s, policy: default}
services:
  db:
    workers: 3
    work: exponential 10ms
faults:
  - {service: db, kind: errors, share: 10%, at: 0s, for: 1m}
