package ebbgrpc_test

import (
	"google.golang.org/grpc"

	"github.com/ebbretry/ebb/ebbgrpc"
)

func ExampleGate() {
	server := grpc.NewServer((&ebbgrpc.Gate{}).ServerOptions()...)
	defer server.Stop()
}
