# Inventory pauses for ten seconds, and retries then keep its queue too long for good. Each checkout
# holds one of the four workers of orders while it waits. So looking up an order fails too, though it
# never calls inventory. With "queue_timeout: 500ms" on inventory, both recover at once.
name: One route starves another
duration: 3m
clients:
  shoppers:
    rate: 14/s
    calls:
      - {service: inventory, timeout: 1s, policy: textbook}
  buyers:
    rate: 3/s
    calls:
      - {service: orders, route: POST /orders, timeout: 4s, policy: textbook}
  trackers:
    rate: 4/s
    calls:
      - {service: orders, route: "GET /orders/:id", timeout: 4s, policy: textbook}
services:
  orders:
    workers: 4
    routes:
      GET /orders/:id:
        work: exponential 20ms
      POST /orders:
        work: exponential 30ms
        calls:
          - {service: inventory, timeout: 1s, policy: textbook}
  inventory:
    workers: 2
    work: exponential 70ms
faults:
  - {service: inventory, kind: pause, at: 30s, for: 10s}
