package ebbgrpc

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// idempotent reports whether the user's hook or the method's .proto file says that it is safe to run twice.
func (i *Interceptor) idempotent(method string) bool {
	if i.Idempotent != nil && i.Idempotent(method) {
		return true
	}
	return idempotencyLevel(method) != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
}

// idempotencyLevel finds the method's option in the registry that generated code fills.
func idempotencyLevel(method string) descriptorpb.MethodOptions_IdempotencyLevel {
	name := strings.ReplaceAll(strings.TrimPrefix(method, "/"), "/", ".")
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	if err != nil {
		return descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
	}
	options, _ := found.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel()
}
