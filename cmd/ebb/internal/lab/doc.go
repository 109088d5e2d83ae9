// Package lab is ebb lab, a page in the browser that runs the studies as one changes their settings.
//
// The page, in web/, works out no figure. It sends requests to endpoints, which run the same jobs as the commands do,
// within tighter bounds, and answer with lines of JSON: progress, and then a value or a problem. [Serve] offers the
// endpoints over HTTP. On a static host, package wasm offers them to the page's workers through [Answer].
//
// A request makes the lab read no file and open no connection. It refuses calls from other sites' pages, and host names
// that are not its own.
package lab
