# A short form of starved-route, for --live. Under textbook, POST /orders takes every worker,
# and GET /orders fails with it. The prices come from memory, so they need no worker and go on.
name: A quick look at routes
duration: 12s
clients:
  shoppers:
    rate: 60/s
    calls: [{service: inventory, timeout: 400ms}]
  buyers:
    rate: 15/s
    calls: [{service: orders, route: POST /orders, timeout: 1s}]
  trackers:
    rate: 20/s
    calls:
      - {service: orders, route: GET /prices, timeout: 1s}
      - {service: orders, route: GET /orders, timeout: 1s}
services:
  orders:
    workers: 4
    queue_timeout: 1500ms
    routes:
      GET /prices: {work: 2ms, bypass_workers: true}
      GET /orders: {work: 20ms}
      POST /orders:
        work: 10ms
        calls: [{service: inventory, timeout: 400ms, retry_on: [timeout]}]
  inventory:
    workers: 4
    work: 30ms
faults:
  - {service: inventory, kind: pause, at: 3s, for: 2s}
