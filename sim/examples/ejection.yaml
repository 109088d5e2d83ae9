# Every replica fails for two seconds, and each caller ejects them all for half a minute.
# Without the eject line, the outage lasts two seconds.
name: Ejection outlasts the fault
duration: 2m
clients:
  web:
    rate: 300/s
    instances: 5
    calls:
      - service: api
        timeout: 1s
        policy: default
        eject: {max: 100%, panic: false}
services:
  api:
    replicas: 4
    workers: 4
    work: exponential 10ms
faults:
  - {service: api, kind: errors, share: 100%, at: 30s, for: 2s}
