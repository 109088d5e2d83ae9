# A real shop in Node and Python, described from its calm traces and its configuration.
# Each work is the route's traced time, less that of its calls. The policies are the programs' own.
name: A shop in Node and Python
duration: 190s
x-policies:
  # HAProxy's own retries never come into play: its timeout of 5 s is also the callers' deadline.
  edge: &edge {service: web, policy: none, pinned: true}
  axios: &axios base=200ms jitter=none attempts=3 budget=off
  loop: &loop curve=constant base=200ms jitter=none attempts=3 budget=off
clients:
  product: {rate: 14/s, deadline: 5s, calls: [{<<: *edge, route: "GET /product/:id"}]}
  order: {rate: 4/s, deadline: 5s, calls: [{<<: *edge, route: "GET /orders/:id"}]}
  checkout: {rate: 3/s, deadline: 5s, calls: [{<<: *edge, route: POST /checkout}]}
  report: {rate: 0.5/s, deadline: 5s, calls: [{<<: *edge, route: GET /admin/report}]}
  # One worker takes about three jobs a second from the database.
  fulfil:
    users: 1
    think: exponential 260ms
    calls: [{service: inventory, route: "GET /reserve/:id", timeout: 1s, policy: *loop, optional: true}]
services:
  web:
    workers: 10000
    routes:
      GET /product/:id:
        work: 3ms
        calls:
          - parallel:
              - {service: inventory, route: "GET /stock/:id", timeout: 1s, policy: *axios}
              - {service: pricing, timeout: 300ms, policy: *axios, optional: true}
      GET /orders/:id:
        work: 2ms
        calls: [{service: orders, route: "GET /orders/:id", timeout: 4s, policy: *axios}]
      POST /checkout:
        work: 2ms
        calls: [{service: orders, route: POST /orders, timeout: 4s, policy: *axios, retry_on: none}]
      GET /admin/report:
        work: 2ms
        calls: [{service: inventory, route: GET /report, timeout: 1s, policy: *axios}]
  orders:
    workers: 4
    routes:
      GET /orders/:id: {work: p50=22ms p99=31ms}
      POST /orders:
        work: 34ms
        calls:
          - {service: inventory, route: "GET /stock/:id", timeout: 1s, policy: *loop}
          - {service: postgresql, policy: none, pinned: true}
  inventory:
    workers: 2
    routes:
      GET /stock/:id: {work: p50=63ms p99=83ms}
      GET /reserve/:id: {work: p50=23ms p99=31ms}
      GET /report: {work: p50=420ms p99=520ms}
  pricing: {workers: 4, work: p50=43ms p99=62ms}
  postgresql: {workers: 100, work: p50=2ms p99=13ms}
