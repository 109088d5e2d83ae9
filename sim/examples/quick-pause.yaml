# Short enough to watch in real time, with --live. The database can serve 300 requests a second.
name: A two-second pause
duration: 30s
clients:
  web:
    rate: 200/s
    instances: 10
    calls:
      - {service: db, timeout: 500ms, policy: default}
services:
  db:
    workers: 3
    work: exponential 10ms
faults:
  - {service: db, kind: pause, at: 5s, for: 2s}
